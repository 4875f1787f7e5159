"""A tree as rules, JSON, SQL and pictures."""
