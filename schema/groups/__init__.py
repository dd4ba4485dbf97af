"""Comparison groups, their boards and their history."""
