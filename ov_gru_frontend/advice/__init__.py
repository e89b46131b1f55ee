"""Searches for the flags that make a model convert, fuse or stream."""
