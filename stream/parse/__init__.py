"""From bytes or cells to checked rows and batches, in no format by name."""
