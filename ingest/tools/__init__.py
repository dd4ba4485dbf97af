"""What the readers of benchmark tools share: their results as a table, for the one mapping."""
