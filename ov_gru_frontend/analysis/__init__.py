"""Finds the recurrences of a graph, and describes them or says why not. It changes nothing."""
