"""Tables in, tables out: speedups, certainty, shares, attribution and findings."""
