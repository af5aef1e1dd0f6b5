"""What results mean. Each check yields its finding where it holds; docs/method.md lists the thresholds."""
