"""Uploads, series and the regression check."""
