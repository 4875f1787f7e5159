"""Trees with every kind of feature, split and fallback, and rows that probe them."""

import random
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from math import inf, nan, nextafter

import numpy as np
from attrs import frozen

import treelib_fp as tl
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import only
from treelib_fp.tree.values import vote

AWKWARD = (
    *("R&D <net>", "O'Brien", "a,b", '"x"', "a\\b", "line\nbreak", "青年", "\\N\\", "&amp;"),
    *("`t`", "$1$", "%s {0}", "'); --", "</b>"),
)


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


@frozen
class Listed:
    """A user's split, whose conditions may overlap."""

    conditions: tuple


@frozen
class Oblique:
    """A user's split that routes its rows itself."""

    weights: tuple
    cut: float

    @property
    def conditions(self):
        return tuple(tl.Described(("x", "z"), f"x + z {way} {self.cut}") for way in ("<=", ">"))

    def route(self, rows):
        return (self.weights[0] * rows["x"] + self.weights[1] * rows["z"] > self.cut).astype(int)


HUGE = 1.4e308
SIZES = ("S", "M", "L", "XL")
NOON = datetime(2024, 2, 29, 12)
MOMENTS = [NOON + timedelta(microseconds=n) for n in (-(10**11), -1, 0, 1, 999_600, 10**6)]

# Each feature, its SQL type, the values that splits use, and those that only rows hold.
COLUMNS = [
    (Feature("x"), "DOUBLE PRECISION", [-inf, -2.5, 0.0, 1e-9, 0.1 + 0.2, 4.5, HUGE], [nan, inf]),
    (Feature("select"), "BIGINT", [0, 7, 2**60, 2**60 + 1, 2**60 + 2], [-999, 2**60 + 3]),
    (Feature("a \"b\".`c`\n", "category", AWKWARD), "TEXT", AWKWARD, ["", " \t\xa0", "new", " ? "]),
    (Feature("tl_node", "ordinal", SIZES), "TEXT", SIZES, ["", "o"]),
    (Feature("青年", "category", (False, True)), "BOOLEAN", [False, True], []),
    (Feature("zip", "category", (1, 2, 30)), "INTEGER", [1, 2, 30], [4, -999]),
    (Feature("day", "date"), "DATE", [date(1999, 12, 31), NOON.date(), date(2024, 3, 1)], []),
    (Feature("at", "datetime"), "TIMESTAMP", MOMENTS, []),
    (Feature("utc", "instant"), "TIMESTAMPTZ", [x.replace(tzinfo=UTC) for x in MOMENTS], []),
    (Feature("clock", "time"), "TIME", [time(0), time(9, 30), time(9, 30, 0, 999_999)], []),
]  # fmt: skip
LAYOUT = Layout(
    tuple(feature for feature, *_ in COLUMNS),
    tuple(feature.name for feature, *_ in COLUMNS),
    na=("?", -999),
)
SQL_TYPES = {feature.name: kind for feature, kind, *_ in COLUMNS}


def probes(count, seed=0, holes=0.2):
    """Rows on the thresholds, next to them, missing in every way, and with new levels."""
    chance = random.Random(seed)

    def cell(known, others):
        if chance.random() < holes:
            return chance.choice([None, *others])
        value = chance.choice(known)
        return nextafter(value, inf) if type(value) is float and chance.random() < 0.3 else value

    return [{x.name: cell(*values) for x, _, *values in COLUMNS} for _ in range(count)]


def _split(chance, columns):
    feature, _, values, _ = chance.choice(columns)
    name, some = feature.name, chance.sample(values, chance.randint(2, min(len(values), 5)))
    options = [
        tl.Subset(name, some[:1]),
        tl.Subset(name, some[1:], some[:1]),
        tl.Multiway(name, some),
        tl.IsMissing(name),
        Listed((tl.OneOf(name, (some[0],)), tl.OneOf(name, tuple(some)), tl.NoneOf(name))),
    ]
    if feature.ordered:
        low, high = sorted(some[:2], key=feature.key)
        options += [tl.Threshold(name, some[0])] * 4
        options.append(Listed((tl.Range(name, low, high), tl.Range(name, None, high))))
    return chance.choice(options)


def _shares(chance, count, sharing):
    weights = [chance.randint(1, 3) for _ in range(count)]
    one = only(chance.randrange(count), count)
    return chance.choice(
        [None, one, one, *[tuple(w / sum(weights) for w in weights)] * sharing * 3]
    )


def made(seed, *, sharing=False, surrogates=True, depth=4):
    """A random tree. By seed it classifies, classifies with costs or shrinkage, or regresses."""
    chance = random.Random(seed)
    classes = [AWKWARD[:6], (False, True), (1, 2, 3), ()][seed % 4]
    costs = ((0.0, 1.0), (3.0, 0.0)) if seed % 4 == 1 else None
    columns = chance.sample(COLUMNS, 3)

    def figures():
        if not classes:
            return (mean := chance.gauss(0, 1)), 3.0, 0.5, tl.Moments(3.0, mean, 0.5), 1.5
        tally = (1.0, *(float(chance.randint(0, 3)) for _ in classes[1:]))
        shrunk = tuple((x + 1) / (sum(tally) + 3) for x in tally) if seed % 4 == 2 else None
        return classes[vote(np.array(tally), costs)], sum(tally), 0.5, tally, 1.0, shrunk

    def surrogate(count):
        split = _split(chance, columns)
        return tl.Surrogate(
            split, tuple(chance.randrange(count) for _ in split.conditions), 0.9, 0.5
        )

    def node(level):
        if level == depth or (level and chance.random() < 0.35):
            return tl.Leaf(*figures())
        split = _split(chance, columns)
        count = len(split.conditions)
        missing, unseen = _shares(chance, count, sharing), _shares(chance, count, sharing)
        stand_ins = tuple(surrogate(count) for _ in range(chance.choice([0, 0, 2]) * surrogates))
        if chance.random() < 0.15:
            missing, unseen, count = only(count, count + 1), unseen and (*unseen, 0.0), count + 1
        children = [node(level + 1) for _ in range(count)]
        return tl.Branch(split, children, tl.Fallback(missing, unseen, stand_ins, True), *figures())

    return tl.Tree(node(0), LAYOUT, classes, costs)


def leaf(*tally, classes="ab"):
    tally = tuple(map(float, tally))
    return tl.Leaf(classes[tally.index(max(tally))], sum(tally), 0.0, tally)


def branch(split, *children, missing=None, unseen=None, classes="ab"):
    whole = leaf(*map(sum, zip(*(child.tally for child in children), strict=True)), classes=classes)
    return tl.Branch(split, children, tl.Fallback(missing, unseen), *whole.figures)


def tree_of(root, *features, classes="ab", na=()):
    features = features or (Feature("x"),)
    layout = Layout(features, (*(feature.name for feature in features), "y"), ("y",), na)
    return tl.Tree(root, layout, tuple(classes))


def stump(feature, split, missing=None, na=()):
    """Class a on the first side and b on the second. A row that stops gets c."""
    sides = [leaf(1, 0, 0, classes="abc"), leaf(0, 1, 0, classes="abc")]
    root = tl.Branch(split, sides, tl.Fallback(missing), *leaf(1, 1, 2, classes="abc").figures)
    return tree_of(root, feature, classes="abc", na=na)


def chain(depth, missing=(0.0, 1.0)):
    """The tree for x = 0, 1, 2, ... with labels that alternate."""
    node = leaf(1 - depth % 2, depth % 2)
    for x in reversed(range(depth)):
        node = branch(tl.Threshold("x", x + 0.5), leaf(1 - x % 2, x % 2), node, missing=missing)
    return tree_of(node)


def bushy(leaves, missing=(0.0, 1.0)):
    """The same function as a balanced tree."""

    def node(start, stop):
        if stop - start == 1:
            return leaf(1 - start % 2, start % 2)
        middle = (start + stop) // 2
        split = tl.Threshold("x", middle - 0.5)
        return branch(split, node(start, middle), node(middle, stop), missing=missing)

    return tree_of(node(0, leaves))
