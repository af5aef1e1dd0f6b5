"""The fixed words in the tables of linked traces."""

# In the notes on files whose GPU time is incomplete, by which a gate knows them.
NO_GPU_EVENTS = "The trace has no GPU events."
UNTIMED_EVENTS = "GPU events that lack"
UNTIMED_RESULTS = "GPU time leaves out"

# Why GPU time has no operator.
NO_LAUNCH = "no launch was recorded"
NO_OPERATOR = "launched outside any operator"

# Why the host was late with a launch.
LOADING = "data loader"
ALLOCATING = "allocation"
SYNCHRONISING = "synchronisation"
TINY_LAUNCHES = "tiny launches"
PREPARING = "other host work"

FILTERED = "running work that is filtered out"  # no wait at all, but a gap between the events that were kept

TINY_KERNEL_S = 20e-6  # about what a framework takes to launch one
UNTRACED = "Python or other untraced code"  # what the host was in, if the trace shows nothing
IDLE_CAUSES = ["host", "queued", "unknown"]
