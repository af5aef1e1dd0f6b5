"""Sentences, tables and charts. The numbers come from `metrics`."""
