"""The write path, refresh and upkeep of a store."""
