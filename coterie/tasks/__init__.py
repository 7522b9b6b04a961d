"""The public functions that need no store."""
