"""Any source as a graph, and checks on arguments."""
