"""Random trees with every sort of split and fallback, and the plain meaning of prediction."""

import random
from datetime import date

import numpy as np
from attrs import frozen

import treelib_fp as tl
from treelib_fp.table.read import read_record
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.splits import only
from treelib_fp.tree.values import vote

DAYS = [date(2024, 1, day) for day in range(1, 6)]
FEATURES = (
    Feature("x"),
    Feature("big"),
    Feature("colour", "category", ("blue", "green", "red")),
    Feature("size", "ordinal", ("S", "M", "L")),
    Feature("day", "date"),
)
LAYOUT = Layout(FEATURES, tuple(each.name for each in FEATURES))
VALUES = {
    "x": [-np.inf, -1.0, 0.0, 0.5, 2.0],
    "big": [3, 2**60, 2**60 + 1, 2**60 + 2],
    "colour": ["blue", "green", "red", "pink", "teal"],
    "size": ["S", "M", "L"],
    "day": DAYS,
}
CLASSES = "a", "b", "c"


@frozen
class Bands:
    feature: str

    @property
    def conditions(self):
        name = self.feature
        return tl.Range(name, None, -1), tl.Range(name, 0, 1), tl.Range(name, 1, None)


@frozen
class Either:
    conditions = tl.Described(["x", "colour"], "neither"), tl.Described(["x", "colour"], "either")

    def route(self, rows):
        return np.where(rows["x"] == 2, -1, (rows["x"] > 0) | (rows["colour"] == "red"))


def any_split(draw, joint):
    name = draw.choice(["x", "big", "size", "day"])
    levels = draw.sample(VALUES["colour"][:4], 3)
    return draw.choice(
        [
            *[tl.Threshold(name, draw.choice(VALUES[name]))] * 5,
            tl.Multiway(name, draw.sample(VALUES[name], 2)),
            tl.Multiway("colour", levels),
            tl.Subset("colour", levels[:1]),
            tl.Subset("colour", levels[:2], levels[2:]),
            tl.IsMissing(name),
            Bands("x"),
            *[Either()] * joint,
        ]
    )


def any_shares(draw, count):
    weights = [draw.randint(1, 3) for _ in range(count)]
    spread = tuple(weight / sum(weights) for weight in weights)
    return draw.choice([None, only(draw.randrange(count), count), spread, spread])


def figures(tally, classifies):
    value = CLASSES[vote(np.array(tally))] if classifies else tally[0] / sum(tally)
    return value, sum(tally), 0.0, tally


def any_node(draw, depth, classifies, joint):
    if not depth or draw.random() < 0.1:
        return tl.Leaf(*figures(tuple(float(draw.randint(1, 9)) for _ in CLASSES), classifies))
    split, stand_ins = any_split(draw, joint), [any_split(draw, joint) for _ in range(2)]
    sides = len(split.conditions)
    count = sides + (draw.random() < 0.2)
    children = [any_node(draw, depth - 1, classifies, joint) for _ in range(count)]
    surrogates = tuple(
        tl.Surrogate(each, tuple(draw.randrange(sides) for _ in each.conditions), 0.9, 0.5)
        for each in stand_ins
        if draw.random() < 0.2
    )
    missing = any_shares(draw, count)
    if missing is None and count > len(split.conditions):
        missing = (0.0,) * (count - 1) + (1.0,)
    fallback = tl.Fallback(missing, any_shares(draw, count), surrogates)
    tally = tuple(map(sum, zip(*(child.tally for child in children), strict=True)))
    return tl.Branch(split, children, fallback, *figures(tally, classifies))


def any_tree(seed, *, depth=4, joint=True):
    """Even seeds classify, and every other one of those has costs."""
    root = any_node(random.Random(seed), depth, seed % 2 == 0, joint)
    costs = ((0.0, 1.0, 1.0), (3.0, 0.0, 1.0), (1.0, 2.0, 0.0)) if seed % 4 == 0 else None
    return tl.Tree(root, LAYOUT, () if seed % 2 else CLASSES, costs)


def any_records(seed, count=30):
    draw = random.Random(seed)
    return [
        {name: draw.choice([*values, None, None]) for name, values in VALUES.items()}
        for _ in range(count)
    ]


def clean(tree, record):
    return read_record(record, tree.layout, tree.features)


def ends_of(tree, record):
    """The path, node and share of each place where a record ends, from left to right."""
    record = clean(tree, record)

    def below(path, node, share):
        ways = node.children and node.route.follow(record, tree.layout).way
        if not ways:
            yield path, node, share
        for child, part in ways:
            yield from below((*path, child), node.children[child], share * part)

    return list(below((), tree.root, 1.0))


def numbers_of(tree, node):
    return np.array(node.shares if tree.classes else node.value)


def mean_of(tree, record):
    return sum(share * numbers_of(tree, node) for _, node, share in ends_of(tree, record))


def answer_of(tree, record):
    if len(ends := ends_of(tree, record)) == 1:
        return ends[0][1].value
    mean = mean_of(tree, record)
    return tree.classes[vote(mean, tree.costs)] if tree.classes else float(mean)
