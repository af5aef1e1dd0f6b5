"""Cases that vary along a numeric label: who wins over which range."""
