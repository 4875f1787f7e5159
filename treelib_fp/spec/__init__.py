"""The specification: what `grow` does, as pure recursion over a tuple of records.

It takes the same `Config`, calls the same parts and returns the same tree as the engine, only
slowly, and only as deep as Python recurses. Property tests hold the two equal.
"""

from treelib_fp.spec.recursion import grow

__all__ = ["grow"]
