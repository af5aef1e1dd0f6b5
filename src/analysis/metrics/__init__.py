"""Tables in, tables out: cases, speedups, certainty, shares and attribution. Nothing here opens a file."""
