"""Accounts, attestations, reports and corrections."""
