"""Surrogates are found by searching a node again, with each record's child as its class."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from treelib_fp.protocols.config import Config
from treelib_fp.protocols.parts import bound, declared
from treelib_fp.protocols.views import Winner
from treelib_fp.pruning.training import Site
from treelib_fp.spec.groups import Group
from treelib_fp.table.table import Rows


def rivals(node: Group, chosen: Winner, config: Config) -> Iterator[Winner]:
    """The other features' winners, best first. A record that has no child weighs nothing."""
    training, rows = node.place.training, node.rows
    children = [node.child_of(chosen.split, record) for record in node.records]
    classes = tuple(range(len(chosen.split.conditions)))
    target = np.zeros(len(rows.table), np.int32)
    target[rows.index] = [child or 0 for child in children]
    table = evolve(rows.table, target=target, classes=classes)
    weights = rows.weights * [child is not None for child in children]

    site = Site(Rows(table, rows.index, weights), node.place.path)
    schema = evolve(training.schema, classes=classes)
    mimicry = evolve(training, config=bound(config, schema), schema=schema, site=site)
    barred = {chosen.feature, *declared(node.config.inherit, "guarded")}
    return (winner for winner in mimicry.winners([site])[0] if winner.feature not in barred)
