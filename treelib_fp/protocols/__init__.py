"""The configuration, and what its parts see."""
