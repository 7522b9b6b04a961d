"""Link prediction, related nodes and labels, measured."""
