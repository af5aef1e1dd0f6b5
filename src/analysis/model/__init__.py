"""What every layer shares: the tables and their columns, units, notes, and the one exception type."""
