"""Picks for users: models, ranking and reasons."""
