"""Charts as images. Only this package imports the plotting libraries."""
