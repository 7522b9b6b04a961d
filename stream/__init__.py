"""Events in and at rest: readers, ids, the LMDB store and generators."""
