"""Walks, builds and edits OpenVINO's nodes. Nothing here knows what a term or a cell is."""
