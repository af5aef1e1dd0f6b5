"""What a kernel's name says about it."""
