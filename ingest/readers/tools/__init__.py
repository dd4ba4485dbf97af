"""The output of benchmark tools. Each reader only flattens a file into `ingest.tools.results.Result`s."""
