"""The functions that take data: each reads it into a table and hands that to the engine."""
