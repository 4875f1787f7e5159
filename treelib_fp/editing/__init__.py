"""Edits: pure functions from tree to tree."""
