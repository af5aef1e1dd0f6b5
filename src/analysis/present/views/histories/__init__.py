"""What to say about a History. `view` lays it out."""
