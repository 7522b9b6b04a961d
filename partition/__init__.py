"""Grouping users: the three-case engine, floating, cuts and their measures."""
