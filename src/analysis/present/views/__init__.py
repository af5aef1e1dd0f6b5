"""What to say about each kind of result, as blocks. `report` picks the view."""
