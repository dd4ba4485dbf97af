"""Benchmarks. Each runs the real commands against a temporary database."""
