"""What pruners and searches get in place of the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from numbers import Integral
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from attrs import evolve, field, frozen

from treelib_fp.arrays import Bools, Floats, Ints, bounds_of, constant, read_only
from treelib_fp.errors import DataError, brief, name_of
from treelib_fp.options import number
from treelib_fp.protocols.binding import weights_for
from treelib_fp.protocols.config import Config, inherited
from treelib_fp.protocols.parts import bound, checked, declared, fault, replaced
from treelib_fp.protocols.statistic import Statistic, Tallies, Totals, answers_from, risks_from
from treelib_fp.protocols.views import Schema, Winner
from treelib_fp.pruning.describing import described
from treelib_fp.pruning.folds import Fold, dealt_folds
from treelib_fp.pruning.refitting import refitted
from treelib_fp.pruning.sharing import divided
from treelib_fp.table.table import Rows
from treelib_fp.tree.checks import check_branch, not_a_tree
from treelib_fp.tree.flat import FlatTree
from treelib_fp.tree.linear import require_separable
from treelib_fp.tree.nodes import Branch, Leaf, Node, Tree, breadth_first
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import Path
from treelib_fp.vectorize import vectorize


class Site(NamedTuple):
    """Rows of the training table at a place in a tree.

    `max_depth` counts from the tree's root, and limits that are shares are of the weight there:
    `whole`, or the rows' own if that is `None`. The `key` varies what parts draw at random.
    `shared` says that a branch above has shared a row out among its children.
    """

    rows: Rows
    path: Path = ()
    state: Any = None
    whole: float | None = None
    key: int = 0
    shared: bool = False


class Halving(ABC):
    """A search that keeps some rows from all that shapes the tree, as `honest` does.

    Its training keeps the `search` and the pruner, which it must run itself. Pruners and edits of
    the finished tree get its `halves` too.
    """

    @abstractmethod
    def halves(self, training: "Training") -> tuple["Training", Rows]:
        """The training that shapes the tree, with another `search`, and the rows kept from it."""


@frozen(eq=False, repr=False)
class Training:
    """A table and a configuration, which is bound to its schema, as one frozen value.

    A method that takes many sites works on them together, which is far faster than one by one.
    Sites may overlap, and must not be empty. This class has no rows, and refuses what needs them:
    the engine and the specification each supply the last four methods.
    `held_out` has the rows that `prune` was given, for a pruner that tests a tree on new ones.
    """

    config: Config
    schema: Schema
    _site: Site | None
    held_out: Rows | None = field(default=None, kw_only=True)

    @property
    def site(self) -> Site:
        """The rows to learn from: the whole table at the root, unless `at` moved it."""
        return self._site or self.refuse()

    def refuse(self) -> NoReturn:
        """Say that the rows are not at hand, and what to do about it."""
        needs = f"{name_of(self.config.prune)} reads rows"
        if self.held_out is None:
            raise DataError(f"{needs}: call prune(tree, pruner, data, target)")
        raise DataError(
            f"{needs}, and plain cart() or the like does not grow this tree from these. "
            "A tree does not remember its limits, parts, costs, shrinkage or constraints: call "
            "prune(tree, pruner, data, target, config) with the data and config that grew it"
        )

    def __repr__(self) -> str:
        return f"Training({self._site.rows if self._site else '<no rows>'}, {self.config!r})"

    def at(self, site: Site) -> Self:
        """The same training on other rows."""
        self._require_own([site])
        return evolve(self, site=site, held_out=None)

    def changed(self, **changes: Any) -> Self:
        """The same training with some keywords of the configuration replaced."""
        changes = {name: bound(part, self.schema) for name, part in changes.items()}
        if changes.get("bins", self.config.bins) != self.config.bins:
            raise ValueError("the table is binned before a search begins: set bins in the config")
        if "statistic" in changes:
            changes["statistic"] = self._adopted(changes["statistic"])
        return evolve(self, config=replaced(self.config, **changes))

    def _adopted(self, statistic: Statistic) -> Statistic:
        """Another statistic, once it has seen the rows, which it must not weigh anew."""
        own, rows = self.config.statistic, self.site.rows
        is_new = type(statistic) is not type(own)
        if (statistic.classifies and statistic.class_factors != own.class_factors) or (
            is_new and weights_for(statistic, rows) is not rows.weights
        ):
            raise ValueError(
                f"the rows are weighed before a search begins, and {name_of(statistic)} weighs "
                "them otherwise: set the statistic in the config"
            )
        return statistic.shaped(rows) if is_new else statistic

    def _require_own(self, sites: Sequence[Site]) -> None:
        for site in sites:
            if not site.rows.size:
                raise ValueError("a site must have rows")
            if self._site and site.rows.table.matrix is not self._site.rows.table.matrix:
                raise ValueError("this site belongs to the table of another fit")

    def joined(self, sites: Sequence[Site]) -> tuple[Rows, Ints]:
        """The rows of some sites end to end, and their bounds."""
        self._require_own(sites)
        groups = [site.rows for site in sites]
        bounds = bounds_of(np.array([rows.size for rows in groups]))
        if len(groups) == 1 and groups[0].index.flags.c_contiguous:
            return groups[0], bounds
        index = np.concatenate([rows.index for rows in groups])
        weights = np.concatenate([rows.weights for rows in groups])
        weights = constant(1.0, len(index)) if (weights == 1).all() else read_only(weights)
        return Rows(groups[0].table, index, weights), bounds

    def tree(self, root: Node | FlatTree) -> Tree:
        """A root as a tree of this table."""
        if not isinstance(root, Node | FlatTree):
            raise TypeError(f"a tree's root must be one node, got {brief(root)}")
        schema, statistic = self.schema, self.config.statistic
        return Tree(root, schema.layout, schema.classes, statistic.costs, statistic.class_factors)

    def flat(self, tree: Tree) -> FlatTree:
        """A tree as arrays that this table's rows can go down, whatever its figures are."""
        if not tree.is_flat:
            self._require_sound(x for x in breadth_first(tree.root) if isinstance(x, Branch))
        return self.tree(tree.flat).flat

    def _require_sound(self, branches: Iterable[Branch]) -> None:
        for branch in branches:
            check_branch(len(branch.children), branch.split, branch.fallback, self.schema.layout)

    def fit(self) -> Tree:
        """The tree that the configuration gives: its search, then its pruner."""
        if (search := self.config.search) is None:
            (tree,) = self.greedy(None, declared(self.config.prune, "futile_risk"))
        elif isinstance(search, Halving):
            return tree_from("search", search, self)
        else:
            tree = tree_from("search", search, self.changed(search=None, prune=None))
            self._require_within_limits(tree)
        return self.finished(self.described(tree))

    def _require_within_limits(self, tree: Tree) -> None:
        leaves, depth = np.count_nonzero(tree.flat.children == 0), len(tree.flat.levels) - 1
        for name, size in ("max_leaves", leaves), ("max_depth", depth):
            if (limit := getattr(self.config, name)) is not None and size > limit:
                what = f"returned a tree that needs {name}={size}, and the config has {limit}"
                raise fault("search", self.config.search, what, self)

    def fits(self, sites: Sequence[Site]) -> list[Tree]:
        """What `fit` gives at each of these sites."""
        if self.config.search is not None:
            return [self.at(site).fit() for site in sites]
        trees = self.greedy(sites, declared(self.config.prune, "futile_risk"))
        owners = zip(map(self.at, sites), trees, strict=True)
        return [own.finished(own.described(tree)) for own, tree in owners]

    def described(self, tree: Tree, rows: Rows | None = None) -> Tree:
        """A tree of the site's rows, or of others, after any `describe` of the statistic."""
        statistic = self.config.statistic
        if not statistic.describes:
            return tree
        return described(tree, statistic, self.site.rows if rows is None else rows)

    def finished(self, tree: Tree) -> Tree:
        """A grown tree after its pruner and the last step of `inherit`."""
        prune, inherit = self.config.prune, self.config.inherit
        if prune is not None:
            tree = tree_from("pruner", prune, require_separable(tree), self)
        settled = declared(inherit, "settled")
        return tree if settled is None else checked("inherit", inherit, settled, tree)

    def grow(self, sites: Sequence[Site]) -> tuple[Node, ...]:
        """The root of the greedy, unpruned tree of each site."""
        return tuple(tree.root for tree in self.greedy(sites)) if sites else ()

    def divide(self, sites: Sequence[Site], branches: Sequence[Branch]) -> list[tuple[Site, ...]]:
        """Each site's rows as its branch sends them to its children, some of which may get none."""
        if not sites:
            return []
        pairs = list(zip(sites, branches, strict=True))
        self._require_sound(branches)
        rows, bounds = divided(*self.joined(sites), branches, self.schema.layout)
        groups = (rows.take(slice(a, b)) for a, b in pairwise(bounds.tolist()))
        found, inherit = [], self.config.inherit
        for (own, path, state, whole, key, shared), branch in pairs:
            whole = whole or own.weight
            states: Any = [None] * len(branch.children)
            if inherit is not None:
                states = inherited(inherit, state, branch.split, [x.tally for x in branch.children])
            parts = list(islice(groups, len(branch.children)))
            shared = shared or sum(part.size for part in parts) > own.size
            below = enumerate(zip(parts, states, strict=True))
            found.append(tuple(Site(x, (*path, i), y, whole, key, shared) for i, (x, y) in below))
        return found

    def refit(self, sites: Sequence[Site], nodes: Sequence[Node]) -> tuple[Node, ...]:
        """Each subtree with its figures estimated afresh from its site's rows.

        Splits, learned sides and surrogates stay, and proportional shares follow the rows. A
        `Multiway` gains a leaf for each level that newly arrives. A node that gets no rows has
        weight 0 and answers as its parent does.
        """
        flats = [self.flat(self.tree(node)) for _, node in zip(sites, nodes, strict=True)]
        trees = map(self.tree, refitted(self, flats, *self.joined(sites)) if sites else ())
        return tuple(x.root for x in map(self.described, trees, (site.rows for site in sites)))

    def refitted(self, tree: Tree, *, keep_risks: bool = False, fresh: Bools | None = None) -> Tree:
        """A whole tree after `refit` to this training's rows.

        With `keep_risks`, nodes keep the risks and p-values by which they were chosen. Any nodes of
        `tree.flat` that are not `fresh` stay as they are.
        """
        given = [self.flat(tree)], *self.joined([self.site])
        return self.described(self.tree(*refitted(self, *given, keep_risks, fresh)))

    def leaves(self, rows: Rows, bounds: Ints) -> list[Leaf]:
        """Each group of rows, `bounds[i]:bounds[i + 1]`, as a leaf. None may be empty."""
        totals = self.totals(rows, bounds)
        flat = self.as_leaves(totals, rows.observations(bounds, totals.weight))
        return list(map(Leaf, *flat.figures()))

    def as_leaves(self, totals: Totals, observations: Floats) -> FlatTree:
        """Some totals as lone leaves."""
        values, tallies, probabilities = answers_from(self.config.statistic, totals)
        return FlatTree.of_leaves(
            self.schema.layout.features,
            values=values,
            weights=totals.weight,
            impurities=self.impurities(totals) + 0.0,
            tallies=tallies,
            risks=risks_from(self.config.statistic, totals),
            probabilities=probabilities,
            observations=observations,
        )

    def impurities(self, totals: Totals) -> Floats:
        """The impurity of each of some totals, by plain calls."""
        plain = vectorize(self.config.impurity, "impurity", batched=False)
        return plain(Tallies(self.config.statistic, totals))

    def folds(self, count: int, seed: int) -> Iterator[Fold]:
        """Up to `count` seeded folds of the site: the rows to learn from, and those held out."""
        number(count, "count", 2, Integral)
        rows = self.site.rows
        return dealt_folds(rows, count, seed, self.config.statistic.strata(rows))

    def greedy(
        self, sites: Sequence[Site] | None, futile: Callable[[float], float] | None = None
    ) -> list[Tree]:
        """The greedy, unpruned tree of each site, or of this training's own.

        Given a pruner's `futile_risk`, what that pruner is sure to cut may be left ungrown.
        """
        self.refuse()

    def totals(self, rows: Rows, bounds: Ints) -> Totals:
        """What each group of rows adds up to. None may be empty."""
        self.refuse()

    def winners(self, sites: Sequence[Site], most: int | None = None) -> list[tuple[Winner, ...]]:
        """At each site, the winners of the `most` best features, best first."""
        self.refuse()

    def branch(self, sites: Sequence[Site], splits: Sequence[Split]) -> list[Branch | None]:
        """Each split as a branch with leaves, or `None` where the limits or its score forbid it."""
        self.refuse()


def one_tree(tree: Tree) -> Tree:
    """What a pruner was called with, unless that is a forest, or cannot be changed in part."""
    if not isinstance(tree, Tree):
        raise not_a_tree(tree, "a Tree")
    return require_separable(tree)


def tree_from(role: str, part: Callable[..., Tree], *args: Any) -> Tree:
    """Call a search or a pruner. What it raises, or a result that is no tree, is a `PartError`."""
    tree = checked(role, part, part, *args)
    if not isinstance(tree, Tree):
        raise fault(role, part, f"returned {tree!r}, not a tree", *args)
    return tree
