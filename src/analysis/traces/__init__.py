"""GPU events and host calls as arrays, and their reduction to sums. One file's trace is held at a time."""
