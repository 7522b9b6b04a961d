"""Synthetic graphs, towns and dumps."""
