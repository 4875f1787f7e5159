"""Any tree with random `Linear` values, and what those mean, worked out for one record."""

import random
from math import exp

import numpy as np
from attrs import evolve

import treelib_fp as tl
from treelib_fp.table.read import read_record
from treelib_fp.tree.splits import features_of


def with_lines(tree, seed, *, shared, steep=1.0):
    """Unless the terms are `shared`, each leaf has its own and the branches keep plain values."""
    chance, count = random.Random(seed), len(tree.classes)
    link = "identity" if not count else "logistic" if count == 2 else "softmax"
    usable = [x for x in tree.layout.features if x.kind in ("number", "ordinal", "category")]

    def amount():
        numbers = [steep * chance.gauss(0, 1) for _ in range(count or 1)]
        return numbers if link == "softmax" else numbers[0]

    def term(feature):
        if feature.kind == "category":
            return tl.Term(feature.name, amount(), 0.3, level=chance.choice(feature.levels))
        return tl.Term(feature.name, amount(), chance.random(), low=-2, high=chance.randint(2, 4))

    def terms():
        return [term(x) for x in chance.choices(usable, k=5 if shared else chance.randint(0, 2))]

    common = terms() if shared else None

    def on_leaf(leaf):
        return evolve(leaf, value=tl.Linear(amount(), common or terms(), link), probabilities=None)

    def on_branch(branch, children):
        return evolve(on_leaf(branch) if shared else branch, children=children)

    return evolve(tree, root=tl.fold(tree, on_leaf, on_branch))


def score(tree, record, known=None):
    """A record's scores by the definition. Features that are not `known` are averaged out."""
    record = read_record(record, tree.layout, tree.features)

    def offset(term):
        x, feature = record[term.feature], tree.layout.by_name[term.feature]
        if known is not None and term.feature not in known:
            return 0
        if x is None or (feature.levels and x not in feature.levels):
            return 0
        if feature.levels:
            x = feature.levels.index(x) if term.level is None else x == term.level
        return min(max(x, term.low), term.high) - term.centre

    def own(node):
        if isinstance(line := node.value, tl.Linear):
            return np.ravel(line.intercept) + sum(offset(x) * np.ravel(x.slope) for x in line.terms)
        if not tree.classes:
            return np.ravel(line)
        logs = np.log(np.maximum(node.shares, 1e-15))
        return logs[1:] - logs[0] if len(logs) == 2 else logs

    def below(node):
        if not node.children:
            return own(node)
        ways = [(i, child.weight / node.weight) for i, child in enumerate(node.children)]
        if known is None or features_of(node.split)[0] in known:
            ways = node.route.follow(record, tree.layout).way
        return sum(share * below(node.children[i]) for i, share in ways) if ways else own(node)

    return below(tree.root)


def answer(tree, record):
    """A record's number or probabilities."""
    scores = score(tree, record)
    if not tree.classes:
        return scores[0]
    odds = [1, exp(scores[0])] if len(tree.classes) == 2 else list(map(exp, scores))
    return np.divide(odds, sum(odds))
