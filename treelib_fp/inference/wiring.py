"""Questions that are wired once and then asked of any table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import field, frozen

from treelib_fp.arrays import Array, Strided2
from treelib_fp.inference.circuit import Circuit, Question, wire
from treelib_fp.table.table import Field, Table
from treelib_fp.tree.conditions import NoneOf, OneOf, Range
from treelib_fp.tree.layout import Layout
from treelib_fp.tree.splits import Threshold, features_of
from treelib_fp.tree.values import Name


@frozen(eq=False)
class Wiring:
    """Questions, and the circuits made of them so far: one for each arrangement of columns.

    Every table codes the levels of `layout` alike. Dates and huge integers are coded by their rank
    in their own table, so they are ranked anew among the values that the questions name, unless
    wiring afresh is less work.
    """

    questions: Sequence[Question]
    layout: Layout
    _circuits: dict[Any, Circuit] = field(factory=dict, init=False)
    _sorted: dict[Name, Array] = field(factory=dict, init=False)

    @cached_property
    def named(self) -> Mapping[Name, set[Any]]:
        """Each feature that the questions read, with the thresholds and levels that they name."""
        named: defaultdict[Name, set[Any]] = defaultdict(set)
        for split, *_ in self.questions:
            if type(split) is Threshold:
                named[split.feature].add(split.value)
                continue
            for name in features_of(split):
                named.setdefault(name, set())
            for condition in split.conditions:
                if isinstance(condition, Range):
                    named[condition.feature] |= {condition.above, condition.up_to} - {None}
                elif isinstance(condition, OneOf | NoneOf):
                    named[condition.feature].update(condition.values)
        return dict(named)

    def to(self, table: Table) -> tuple[Circuit, Strided2]:
        """A circuit, and the table's matrix in that circuit's terms."""
        fields = {name: table.fields[name] for name in self.named}
        ranked = {
            name: each.levels
            for name, each in fields.items()
            if each.levels is not None and self._varies(name, each.levels)
        }
        rankable = all(fields[name].feature.ordered for name in ranked)
        if not rankable or sum(map(len, ranked.values())) > len(self.questions):
            return wire(self.questions, table.fields), table.matrix
        matrix = table.matrix.copy() if ranked else table.matrix
        for name, levels in ranked.items():
            theirs, ours = fields[name], self._levels(name)
            values = theirs.decode(np.arange(len(levels)))
            ranks = (ours.searchsorted(values, "left") + ours.searchsorted(values, "right") - 1) / 2
            codes = np.nan_to_num(table.cells(name), nan=-1).astype(np.intp)
            matrix[:, theirs.position] = np.append(ranks, np.nan)[codes]
            fields[name] = Field(theirs.feature, theirs.position, ours)
        key = tuple([each.position for each in fields.values()]), tuple(ranked)
        if key not in self._circuits:
            self._circuits[key] = wire(self.questions, fields)
        return self._circuits[key], matrix

    def _varies(self, name: Name, levels: Array) -> bool:
        """Whether a value that the questions name may have another code in another table."""
        feature = self.layout.by_name[name]
        if feature.kind not in ("category", "ordinal"):
            return True
        return not self.named[name].isdisjoint(levels[len(feature.levels) :])

    def _levels(self, name: Name) -> Array:
        if name not in self._sorted:
            self._sorted[name] = np.array(sorted(self.named[name]), object)
        return self._sorted[name]
