"""Finds the steps of a recurrence in a graph with no loop, and chains them."""
