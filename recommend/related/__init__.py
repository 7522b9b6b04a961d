"""Seed expansion and node embeddings."""
