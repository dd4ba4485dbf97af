"""Tables as people and spreadsheets save them: their layout, numbers and dates."""
