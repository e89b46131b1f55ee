"""Changes the model. New nodes are built beside it first, so a refusal leaves it exactly as it was."""
