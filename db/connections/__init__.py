"""Talking to PostgreSQL: the pool, a request's session, replicas and notifications."""
