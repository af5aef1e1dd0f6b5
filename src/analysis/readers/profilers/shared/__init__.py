"""What the profilers' readers have in common."""
