"""The former home of `route`."""

from treelib_fp.tree.layout import Layout
from treelib_fp.tree.route import Record, Route, Way, lacks, place
from treelib_fp.tree.splits import Fallback, Split

__all__ = ["destinations", "lacks", "place"]


def destinations(split: Split, fallback: Fallback, record: Record, layout: Layout) -> Way:
    return Route.of(split, fallback).follow(record, layout).way
