"""The kernel's layers, one kind to a file. `table.py` lists those that are read from terms."""
