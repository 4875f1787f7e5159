"""A group of tallied records, and what each part gets to see of it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import fsum
from typing import Any, NamedTuple

import numpy as np
from attrs import asdict, evolve, field, frozen

from treelib_fp.arrays import Floats, read_only
from treelib_fp.protocols.choosing import denoised, first_best
from treelib_fp.protocols.config import Config, inherited
from treelib_fp.protocols.parts import checked, fault
from treelib_fp.protocols.statistic import Totals, answers_from, risks_from
from treelib_fp.protocols.views import Candidate, Column, OpenNode, Winner
from treelib_fp.spec.records import Place, Record, Records
from treelib_fp.table.table import Rows
from treelib_fp.tree.layout import Feature, Layout
from treelib_fp.tree.nodes import Branch, Leaf, Node
from treelib_fp.tree.route import lacks, place
from treelib_fp.tree.splits import Fallback, Split, levels_named
from treelib_fp.tree.stacks import unstacked
from treelib_fp.tree.values import as_tuple, at_least
from treelib_fp.vectorize import vectorize


class Proposal(NamedTuple):
    """A split, the records that it places and those of each child. `side` got the missing ones."""

    feature: Feature
    split: Split
    placed: "Group"
    children: Sequence["Group"]
    side: int | None = None


class Scored(NamedTuple):
    """A feature's best proposal: as a chooser sees it, and the child that got the missing."""

    winner: Winner
    side: int | None


class Divided(NamedTuple):
    """A node's chosen split, where the records go that it cannot place, and its children."""

    winner: Winner
    fallback: Fallback
    children: Sequence["Group"]


@frozen(eq=False)
class Group:
    """Some records, and what their numbers add up to. Its methods call one part each."""

    place: Place
    records: Records = field(converter=as_tuple)
    sums: Floats

    @property
    def config(self) -> Config:
        return self.place.training.config

    @property
    def layout(self) -> Layout:
        return self.place.training.schema.layout

    @cached_property
    def rows(self) -> Rows:
        return self.place.rows(self.records)

    # Tally

    @cached_property
    def weight(self) -> float:
        return fsum(record.weight for record in self.records)

    @cached_property
    def tally(self) -> Any:
        """The sums in the form that impurities and scores read."""
        statistic, origin = self.config.statistic, self.place.origin
        totals = Totals(np.float64(self.weight), read_only(self.sums), origin)
        return checked("statistic", statistic, statistic.tally, totals)

    @cached_property
    def impurity(self) -> float:
        return vectorize(self.config.impurity, "impurity").one(self.tally)

    @cached_property
    def totals(self) -> Totals:
        """The group as a batch of one."""
        origins = None if self.place.origin is None else np.array(self.place.origin)[..., None]
        return Totals(np.array([self.weight]), self.sums[:, None], origins)

    @cached_property
    def leaf(self) -> Leaf:
        statistic, totals = self.config.statistic, self.totals
        answers = answers_from(statistic, totals)
        value, stored, shares = (each if each is None else unstacked(each)[0] for each in answers)
        risk = risks_from(statistic, totals).item()
        seen = None if self.rows.table.counts is None else float(self.rows.counts.sum())
        return Leaf(value, self.weight, self.impurity, stored, risk, shares, seen)

    @cached_property
    def view(self) -> OpenNode:
        """The group as the node that parts are asked about."""
        path, state, schema = self.place.path, self.place.state, self.place.training.schema
        state = None if state is None else read_only(np.array(state, float))
        figures, statistic = (self.tally, self.weight, self.impurity), self.config.statistic
        place = len(path), lambda: path
        return OpenNode(*place, *figures, schema, state, lambda: self.rows, statistic=statistic)

    # Limits

    @property
    def is_pure(self) -> bool:
        """Nothing is left to gain: the risk is 0, and not because rows cancel each other's."""
        all_rows = self.rows.table.rows
        return self.leaf.risk == 0 and not self.config.statistic.has_negative_rows(all_rows)

    @property
    def is_at_a_limit(self) -> bool:
        """It is too deep, too light to be split, or too light to fill two leaves."""
        _, least = self.config.least_weights(self.place.whole)
        deepest = self.config.max_depth
        is_deep = deepest is not None and len(self.place.path) >= deepest
        return is_deep or not (self._weighs(least) and self._weighs(2 * self.least_leaf))

    @cached_property
    def least_leaf(self) -> float:
        """`min_leaf` as a weight. Without one, where rows are in shares, it is one observation."""
        if self.config.min_leaf is None and self.place.is_shared:
            return self.weight / float(self.rows.counts.sum())
        return self.config.least_weights(self.place.whole)[0]

    def allows(self, proposal: Proposal) -> bool:
        """Two children must be heavy enough."""
        return sum(child._weighs(self.least_leaf) for child in proposal.children) >= 2

    def _weighs(self, least: float) -> bool:
        return bool(at_least(self.weight, least))

    def gains_enough(self, chosen: Scored) -> bool:
        least = self.config.min_gain
        return least is None or bool(at_least(chosen.winner.score, least))

    # Propose

    def column(self, feature: Feature, by_value: Mapping[Any, "Group"]) -> Column:
        """The tallies of a feature's values, in order."""
        in_order = feature.codes.__getitem__ if feature.levels else None
        distinct = sorted(by_value.keys() - {None}, key=in_order)
        are_floats = self.rows.table.fields[feature.name].is_plain
        values = read_only(np.fromiter(distinct, float if are_floats else object))
        groups = (by_value[value] for value in distinct)
        sums = read_only(np.array([[group.weight, *group.sums] for group in groups]).T)
        loaders = (lambda: (values, values)), (lambda: sums)
        return Column(feature, self.view, self.config.statistic, *loaders, self.place.origin)

    def offered(self, feature: Feature, by_value: Mapping[Any, "Group"]) -> tuple[Split, ...]:
        """What the strategy makes of a feature's column, if that has any value."""
        if not by_value.keys() - {None}:
            return ()
        strategy, column = self.config.strategy(feature), self.column(feature, by_value)
        splits = checked("strategy", strategy, lambda each: tuple(strategy(each)), column)
        for split in splits:
            if not getattr(split, "conditions", None):
                raise fault("strategy", strategy, f"offered {split!r}, which is no split", column)
        return splits

    def child_of(self, split: Split, record: Record) -> int | None:
        """The child that a split gives a record, or `None` if it cannot place it."""
        return place(split, record.values, self.layout)

    # Score and choose

    def candidate(self, proposal: Proposal) -> Candidate:
        """A proposal as a score sees it."""
        placed = {record.row for record in proposal.placed.records}
        unplaced = (record.weight for record in self.records if record.row not in placed)
        valued = (record for record in self.records if not lacks(proposal.split, record.values))
        present = (x.weight for x in valued if self.child_of(proposal.split, x) is not None)
        return Candidate(
            feature=proposal.feature.name,
            split=proposal.split,
            node=self.view,
            parent=proposal.placed.tally,
            children=tuple(child.tally for child in proposal.children),
            weights=read_only(np.array([child.weight for child in proposal.children])),
            missing_weight=float(sum(unplaced)),
            impurity=self.config.impurity,
            levels=levels_named(proposal.split),
            present_weight=float(sum(present)),
        )

    def score(self, proposal: Proposal) -> float:
        """The score, less what rounding leaves of it where the split tells nothing."""
        score = vectorize(self.config.score, "score", infinite=True).one(self.candidate(proposal))
        sums = np.array([[child.weight, *child.sums] for child in proposal.children]).T
        return denoised(score, sums, self.impurity)

    def first_best(self, proposals: Sequence[Proposal], scores: Sequence[float]) -> Scored | None:
        """The first proposal that ties with the best, unless a score of -inf vetoed them all."""
        if (best := first_best(np.array(scores)).item()) < 0:
            return None
        fields = asdict(self.candidate(proposals[best]), recurse=False)
        allowed = sum(score > -np.inf for score in scores)
        return Scored(Winner(**fields, score=scores[best], allowed=allowed), proposals[best].side)

    def chosen(self, entrants: Sequence[Scored]) -> Scored | None:
        """The chooser's pick."""
        choose, by_feature = self.config.choose, {each.winner.feature: each for each in entrants}
        given = self.view, tuple(each.winner for each in entrants)
        if not entrants or (pick := checked("chooser", choose, choose, *given)) is None:
            return None
        if not isinstance(pick, Candidate) or pick.feature not in by_feature:
            what = f"returned {pick!r}, which is not one of the winners"
            raise fault("chooser", choose, what, *given)
        winner, side = by_feature[pick.feature]
        return Scored(evolve(winner, p_value=getattr(pick, "p_value", None)), side)

    # Partition

    def below(self, child: int, records: Records, *, is_shared: bool) -> Place:
        """The place of a child that holds these records."""
        path, is_shared = (*self.place.path, child), is_shared or self.place.is_shared
        return evolve(self.place, path=path, is_shared=is_shared).holding(records)

    def handed_down(self, split: Split, children: Sequence["Group"]) -> Sequence["Group"]:
        """The children with the states that `Config.inherit` gives them."""
        if (inherit := self.config.inherit) is None:
            return children
        states = inherited(inherit, self.place.state, split, [x.leaf.tally for x in children])
        return [
            evolve(child, place=evolve(child.place, state=state))
            for child, state in zip(children, states, strict=True)
        ]

    def branch(self, divided: Divided, children: Iterable[Node]) -> Branch:
        """The group as a branch above its children's finished subtrees."""
        winner, fallback, _ = divided
        branch = Branch(winner.split, tuple(children), fallback, *self.leaf.figures)
        return evolve(branch, p_value=winner.p_value)
