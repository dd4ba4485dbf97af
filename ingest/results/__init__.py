"""From the typed results that readers yield to manifests."""
