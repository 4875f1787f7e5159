"""Trees that use each part of the stored format."""

import dataclasses
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Flag, IntEnum
from fractions import Fraction
from ipaddress import IPv4Address
from math import inf
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from treelib_fp.parts.statistics import Events
from treelib_fp.tree.layout import Feature

STORED = Path(__file__).parent / "version_1"


class Rank(IntEnum):
    LOW = 1


class Access(Flag):
    READ = 1
    WRITE = 2


class Arms(NamedTuple):
    weight: float
    treated: float


@dataclasses.dataclass(frozen=True)
class Line:
    slopes: list
    notes: dict


TYPES = [Rank, Access, Arms, Line, IPv4Address, made.Colour, made.Listed, made.Oblique]
VALUES = (
    *(*made.AWKWARD, "\ud800", False, 7, 8.0, 2**70, -inf, 5e-324, None, (1, ("a", True))),
    *(Decimal("1.50"), Fraction(1, 3), b"\0\xff", UUID(int=5), frozenset({1, "a"})),
    *(date(1, 1, 1), time(1, 2, 3, 4), datetime(2024, 1, 1), timedelta(-1, 2, 3)),
    datetime(2024, 1, 2, tzinfo=UTC),
    datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    *(made.Colour.RED, Rank.LOW, Access.READ | Access.WRITE, IPv4Address("192.0.2.1")),
    *(np.float32(0.15), np.int8(9), np.str_("np"), np.datetime64("2020-01-05")),
    *(pd.Interval(0.5, inf), pd.Period("2024Q1"), pd.Timedelta(5, "ns")),
    pd.Interval(*pd.date_range("2024-01-01", periods=2, tz="Europe/Paris")),
)


def every_type():
    """A tree that uses every tag of the format."""
    own = tl.Leaf(Line([1.0], {"a": 2}), 1.0, 0.0, Arms(1.0, 0.5))
    several = tl.Leaf((1.0, 2.0), 0.0, 0.0, (tl.Moments(0.0, 1.0, inf),) * 2, inf)
    ways = tl.Range("x", 1, 2), tl.OneOf("x", (3,)), tl.NoneOf("x"), tl.Absent("x")
    node = own
    for split in [
        *(made.Oblique((1.0, 2.0), 3.0), made.Listed(ways), tl.IsMissing("x")),
        *(made.Listed((tl.Described(("x",), "odd"),)), tl.Threshold("x", -inf)),
        *(tl.Subset((1, 2), VALUES[:2], VALUES[2:3]), tl.Multiway((1, 2), VALUES[:2])),
    ]:
        children = [node, *[several] * (len(split.conditions) - 1)]
        node = tl.Branch(split, children, tl.Fallback(), *own.figures)
    features = Feature("x"), Feature("z"), Feature((1, 2), "category", VALUES)
    return made.tree_of(node, *features, classes=())


def again(tree):
    return tl.from_json(tl.to_json(tree), types=TYPES)


def version_2():
    """Trees with all that version 2 added."""
    counted, unknown = (evolve(made.leaf(2.5, 4), observations=x) for x in (3.0, None))
    quantile = tl.Leaf(9.0, 4.0, 0.5, tl.Quantile(4.0, 9.0, 0.5), 2.0)
    layout = tl.Layout((Feature("x"),), ("x", "years", "y"), ("y",), auxiliary=("years",))
    stump = made.tree_of(made.branch(tl.Threshold("x", 1.5), made.leaf(2, 0), made.leaf(1, 3)))
    scores = tl.ClassScores(3, 3.0, 1.0, 2 / 3, 0.25, 1.0, stump.classes, ((2.0, 0.0), (0.0, 1.0)))
    flag = tl.Layout((Feature("x", booleans=True),), ("x",))
    return {
        "forest": tl.Forest([stump, made.tree_of(made.leaf(4, 2))], scores),
        "booleans": evolve(stump, layout=flag),
        "class_factors": evolve(stump, class_factors=(1.0, 0.5)),
        "observations": made.tree_of(made.branch(tl.Threshold("x", 1.5), counted, unknown)),
        "quantile": made.tree_of(quantile, classes=()),
        "auxiliary": tl.Tree(tl.Leaf(0.5, 2.0, 0.0, Events(2.0, 3.0, 6.0, 0.0)), layout),
    }
