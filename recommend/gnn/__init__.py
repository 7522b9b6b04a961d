"""Graph neural networks, on PyTorch Geometric."""
