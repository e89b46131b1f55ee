"""GraphDefs, checkpoints, SavedModels and functions."""
