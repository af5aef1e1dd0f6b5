"""One file a profiler. Each gives sections, which `tidy` assembles into profiles."""
