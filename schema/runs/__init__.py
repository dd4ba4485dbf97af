"""Runs, and comparing them."""
