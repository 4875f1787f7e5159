"""Decision trees as values."""
