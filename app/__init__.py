"""Coterie: a streaming graph partitioner and online recommender."""
