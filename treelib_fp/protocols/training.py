"""What pruners and searches get in place of the engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from treelib_fp.arrays import Ints
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.views import Schema, Winner
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import Path


class Site(NamedTuple):
    """Rows of the training table at a place in a tree. `max_depth` counts from the tree's root."""

    rows: Rows
    path: Path = ()
    state: Any = None


class Training(Protocol):
    """The table and the configuration as one frozen value. Every method reuses the table's sort.

    A method that takes many sites works on them together, which is far faster than one by one.
    Sites may overlap, and must not be empty.
    """

    @property
    def config(self) -> Config:
        """The configuration, bound to the schema."""

    @property
    def schema(self) -> Schema: ...

    @property
    def site(self) -> Site:
        """The rows to learn from: the whole table at the root, unless `at` moved it."""

    def at(self, site: Site) -> "Training":
        """The same training on other rows."""

    def changed(self, **changes: Any) -> "Training":
        """The same training with some keywords of the configuration replaced."""

    def tree(self, root: Node) -> Tree:
        """A root as a tree of this table."""

    def fit(self) -> Tree:
        """The tree that the configuration gives: its search, then its pruner."""

    def grow(self, sites: Sequence[Site]) -> tuple[Node, ...]:
        """The greedy, unpruned tree of each site."""

    def winners(self, sites: Sequence[Site], most: int | None = None) -> list[tuple[Winner, ...]]:
        """At each site, the winners of the `most` best features, best first."""

    def branch(self, sites: Sequence[Site], splits: Sequence[Split]) -> list[Branch | None]:
        """Each split as a branch with leaves, or `None` where the limits or its score forbid it."""

    def divide(self, sites: Sequence[Site], branches: Sequence[Branch]) -> list[tuple[Site, ...]]:
        """Each site's rows as its branch sends them to its children, some of which may get none."""

    def refit(
        self, sites: Sequence[Site], nodes: Sequence[Node], *, supersets: bool = False
    ) -> tuple[Node, ...]:
        """Each subtree with its figures estimated afresh from its site's rows.

        Splits, learned sides and surrogates stay, and proportional shares follow the rows. A
        `Multiway` gains a leaf for each level that newly arrives. A node that gets no rows has
        weight 0 and answers as its parent does. `supersets` promises that each site holds all the
        rows that its subtree had, so that the parts which no further row reaches can be kept.
        """

    def folds(self, count: int, seed: int) -> Ints:
        """A fold below `count` for each row of the site, from a seeded hash of the row's values.

        Copies share a fold, and the order of rows plays no part. The distinct rows of each class
        are spread evenly, so a fold is empty only if there are fewer distinct rows than folds.
        """
