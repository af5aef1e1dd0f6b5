"""Blocks as terminal text, Markdown or notebook outputs, and results as JSON."""
