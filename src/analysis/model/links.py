"""The fixed words in the tables of linked traces."""

NO_GPU_EVENTS = "The trace has no GPU events."  # in the note on such a file, by which a gate knows it

# Why GPU time has no operator.
NO_LAUNCH = "no launch was recorded"
NO_OPERATOR = "launched outside any operator"

# Why the host was late with a launch.
LOADING = "data loader"
ALLOCATING = "allocation"
SYNCHRONISING = "synchronisation"
TINY_LAUNCHES = "tiny launches"
PREPARING = "other host work"

TINY_KERNEL_S = 20e-6  # about what a framework takes to launch one
UNTRACED = "Python or other untraced code"  # what the host was in, if the trace shows nothing
IDLE_CAUSES = ["host", "queued", "unknown"]
