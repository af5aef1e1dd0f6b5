"""GPU events and what the host did, as arrays: linked, then reduced to sums. One file's trace is held at a time."""
