"""Stores that hold the results of many runs, with one file for each tool."""
