"""The default model, and how a refresh fits it."""
