"""Recommending items and people, predicting ratings, and finding related nodes."""
