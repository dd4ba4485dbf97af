"""GraphiQL, served from the product's own address once its bundles have been fetched."""

from .bundles import fetch_bundles
from .page import GraphiQL

__all__ = ["GraphiQL", "fetch_bundles"]
