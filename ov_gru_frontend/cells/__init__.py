"""The families of cells, one to a file. `table.py` lists them."""
