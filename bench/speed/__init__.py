"""Every feature timed, and growth with size."""
