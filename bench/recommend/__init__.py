"""Recommenders compared."""
