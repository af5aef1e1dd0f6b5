"""Series of values over runs, and the runs at which they changed level."""
