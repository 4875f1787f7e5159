"""What to do with rows that lack a value."""
