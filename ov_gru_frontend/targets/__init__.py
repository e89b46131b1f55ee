"""Turns planned recurrences into nodes. `table.py` lists the targets."""
