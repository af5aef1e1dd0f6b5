"""Lines, numbers and cells, and the one scanner that finds a table's rows."""
