"""The log-structured store in LMDB."""
