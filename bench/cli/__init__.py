"""The `coterie-bench` command."""
