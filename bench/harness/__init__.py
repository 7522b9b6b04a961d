"""Processes, timers and workloads for every benchmark."""
