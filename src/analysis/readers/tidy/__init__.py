"""From what the readers return to the tables of `Logs`."""
