"""Runs a converted model beside its source: drawn inputs, comparison, and the cause of a difference."""
