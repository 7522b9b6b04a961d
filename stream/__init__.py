"""Events in and at rest: readers, ids, the LMDB store, graphs and generators."""
