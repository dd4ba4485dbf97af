"""Opening, downloading and decoding files, and the JSON or YAML records in them."""
