"""Talking to PostgreSQL: the pool, a request's session, replicas and notifications."""

from .pool import Pool

__all__ = ["Pool"]
