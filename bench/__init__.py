"""coterie-bench: timings and evaluations beside peers."""
