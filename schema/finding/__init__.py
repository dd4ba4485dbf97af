"""Which kernel to use, and how rivals scale."""
