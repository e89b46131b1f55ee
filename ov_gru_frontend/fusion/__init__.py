"""Changes the model: raises what analysis has found, plans, and lowers. `pipeline.py` holds the order."""
