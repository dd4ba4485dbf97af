"""Set-based import: rows are copied into temporary tables, then merged into the catalog."""
