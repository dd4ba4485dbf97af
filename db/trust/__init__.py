"""Accounts, attestations, reports, reruns, corrections and the audit log."""
