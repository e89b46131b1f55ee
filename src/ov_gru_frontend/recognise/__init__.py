"""Finds GRUs by what they compute. Read-only: the result is a description or a Refusal."""
