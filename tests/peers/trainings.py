"""A table's `Training`, got as a user would: it is what a search is given."""

from attrs import evolve

import treelib_fp as tl

POLICIES = (tl.learned_side, tl.own_branch, tl.fractions, tl.surrogates())


def training_of(data, target, config, **reading):
    given = []

    def search(training):
        given.append(training.changed(search=None))
        return training.tree(training.changed(max_depth=0).grow([training.site])[0])

    tl.grow(data, target, evolve(config, search=search, prune=None), **reading)
    return given[0]


def branches(tree):
    return [node for _, node in tl.walk(tree) if node.children]
