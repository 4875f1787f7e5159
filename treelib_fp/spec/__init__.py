"""The specification: what `grow` does, as pure recursion over a tuple of records.

It takes the same `Config`, calls the same parts and returns the same tree as the engine, only
slowly, and only as deep as Python recurses. Property tests hold the two equal.

Read `recursion` first. `missing`, `surrogates` and `budget` each add one complication to it.
`records` and `groups` hand the parts their arguments, and `training` reads data and serves pruners.
"""

from treelib_fp.spec.training import grow

__all__ = ["grow"]
