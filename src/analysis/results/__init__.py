"""The answers to users' questions, each put together from metrics and findings."""
