"""Trying documents against the catalog without storing them: the check and the preview."""
