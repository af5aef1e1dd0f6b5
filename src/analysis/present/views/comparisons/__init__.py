"""What to say about Comparisons. `view` lays it out."""
