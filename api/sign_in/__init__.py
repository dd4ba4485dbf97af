"""Signing in and out: with a password, a token, an invitation, GitHub or an OpenID Connect provider."""

from .pages import SignIn

__all__ = ["SignIn"]
