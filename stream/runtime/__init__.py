"""Numba, threads and memory, which know nothing of graphs."""
