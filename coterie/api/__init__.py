"""The `Coterie` class."""
