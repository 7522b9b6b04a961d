"""The daemon under load, kills and long use."""
