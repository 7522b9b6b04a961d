"""The named models, each from its definition."""
