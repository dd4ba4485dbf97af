"""From the cells of a table to typed results."""
