"""Turns descriptions into nodes."""
