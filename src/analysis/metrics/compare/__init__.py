"""One side against another: the sides, their speedups, how sure those are, and the gate."""
