"""What readers share in turning other people's records into manifests."""
