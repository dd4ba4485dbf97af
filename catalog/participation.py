"""Deprecated: import these from `kernelrank.catalog.community`."""

from .community import *  # noqa: F403
