"""From batches of events to staged changes, and back to event lines."""
