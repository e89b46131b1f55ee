"""Reads a loop as recurrences and the stateless work around them."""
