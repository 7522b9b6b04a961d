"""Partitioning, refreshing and recommending on Dask."""
