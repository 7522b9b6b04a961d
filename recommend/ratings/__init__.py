"""Predicting the values of ratings."""
