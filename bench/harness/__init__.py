"""Processes, timers, workloads and output for every benchmark."""
