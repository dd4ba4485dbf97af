"""`make bench-scale`: the same work on a generated catalog, and on one ten times its size."""
