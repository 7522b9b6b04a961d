"""Partitioners compared."""
