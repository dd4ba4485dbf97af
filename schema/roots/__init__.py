"""The root fields, by subject."""
