"""A reader for each format, and the one path that publishes what they yield."""
