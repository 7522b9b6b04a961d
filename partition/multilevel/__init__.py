"""The default partitioner: coarsen, cut, and refine on the way back."""
