"""The graph in compressed sparse rows, and the ways to build one."""
