"""Partitioners, and the live clusters of a store."""
