"""The rules: manifests, digests, grouping, ranking, comparison, evidence and display. No I/O."""
