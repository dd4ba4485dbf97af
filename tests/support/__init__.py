"""What tests share: fixtures, builders and servers."""
