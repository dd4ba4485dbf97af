"""Webhooks: what they are told, how it is posted, and the task of each worker that sends it."""
