"""The ways to split a column."""
