"""Fetching what a live source holds into a folder, from which it is published as one import."""
