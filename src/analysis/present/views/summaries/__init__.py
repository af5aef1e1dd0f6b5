"""What to say about a Summary. `view` lays it out."""
