"""One file a benchmark tool. Each gives measurements."""
