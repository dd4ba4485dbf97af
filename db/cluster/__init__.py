"""A private cluster of real PostgreSQL in the data folder, running while some process holds it."""

from .account import Account, server_account
from .binaries import find_binaries
from .data_dir import default_data_dir
from .holding import Cluster, private_cluster

__all__ = ["Account", "Cluster", "default_data_dir", "find_binaries", "private_cluster", "server_account"]
