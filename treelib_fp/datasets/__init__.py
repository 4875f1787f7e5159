"""Small tables to learn with."""
