"""All SQL: migrations, queries by subject, the pool and the private cluster."""
