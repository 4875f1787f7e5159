"""The four estimators: a tree or a forest, of classes or of numbers."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from inspect import signature
from itertools import accumulate
from typing import Any, ParamSpec

import numpy as np
from scipy.sparse import csr_matrix, hstack  # type: ignore[import-untyped]

from treelib_fp.api.forests import FOR_CLASSES, FOR_NUMBERS, grow_forest
from treelib_fp.api.growing import grow
from treelib_fp.arrays import Array, Ints
from treelib_fp.inference.batch import apply
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.kernels import thread_count
from treelib_fp.presets import cart, cart_regression
from treelib_fp.protocols.config import Config
from treelib_fp.protocols.keywords import unknown_keyword
from treelib_fp.protocols.parts import seeded
from treelib_fp.sklearn.base import Classifier, Estimator, Regressor
from treelib_fp.table.read import read_input
from treelib_fp.tree.folds import depth
from treelib_fp.tree.forest import Forest
from treelib_fp.tree.nodes import Tree
from treelib_fp.tree.values import Name

P = ParamSpec("P")


def _naming_our_keywords(init: Callable[P, None]) -> Callable[P, None]:
    """scikit-learn reads an estimator's parameters off its signature, so that has no `**`."""
    known = list(signature(init).parameters)[1:]

    @wraps(init)
    def checked(*args: P.args, **keywords: P.kwargs) -> None:
        for keyword in keywords.keys() - known:
            raise unknown_keyword(keyword, known)
        init(*args, **keywords)

    return checked


def _paths(tree: Tree, data: Any, threads: int | None) -> Any:
    """A sparse matrix of rows by nodes in preorder, with a 1 where any part of a row passes."""
    predictor, flat = predictor_of(tree), tree.flat
    table = read_input(data, tree.layout, predictor.tested)
    rows, nodes, _ = predictor.ends(table, threads=thread_count(threads)).landings()
    shape, steps = (len(table), len(flat)), [np.zeros((2, 0), np.int64)]
    for level in reversed(flat.levels):  # Each part climbs to the root, and parts that meet merge.
        here = nodes >= level.start
        row, node = np.divmod(np.unique(rows[here] * np.int64(len(flat)) + nodes[here]), len(flat))
        steps.append(np.stack([row, flat.preorder[node]]))
        rows, nodes = np.append(rows[~here], row), np.append(nodes[~here], flat.parents[node])
    places = np.concatenate(steps, axis=1)
    return csr_matrix((np.ones(places.shape[1], np.int64), tuple(places)), shape)


class _Tree(Estimator):
    _attribute = "tree_"
    tree_: Tree

    @_naming_our_keywords
    def __init__(
        self,
        config: Config | None = None,
        *,
        counts: bool = False,
        ignore: Iterable[Name] = (),
        categorical: Iterable[Name] = (),
        ordered: Mapping[Name, Iterable[Any]] | None = None,
        na: Iterable[Any] = (),
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.config = config
        self.counts = counts
        self.ignore = ignore
        self.categorical = categorical
        self.ordered = ordered
        self.na = na
        self.threads = threads
        self.random_state = random_state

    def _grown(self, X: Any, y: Any, config: Config, seed: int | None, **reading: Any) -> Tree:
        return grow(X, y, config if seed is None else seeded(config, seed), **reading)

    def apply(self, X: Any) -> Ints:
        """Each row's leaf, as `treelib_fp.apply` numbers them."""
        return apply(self._model, self._rows(X), threads=self.threads)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix with a 1 where a row passes a node. Nodes are in the order of `walk`."""
        return _paths(self._model, self._rows(X), self.threads)

    def get_depth(self) -> int:
        """The most splits on any way down."""
        return depth(self._model)

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return int(np.count_nonzero(self._model.flat.children == 0))


class _Forest(Estimator):
    _attribute = "forest_"
    forest_: Forest

    @_naming_our_keywords
    def __init__(
        self,
        config: Config | None = None,
        *,
        trees: int = 100,
        sample: int | float | None = 1.0,
        counts: bool = False,
        ignore: Iterable[Name] = (),
        categorical: Iterable[Name] = (),
        ordered: Mapping[Name, Iterable[Any]] | None = None,
        na: Iterable[Any] = (),
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.config = config
        self.trees = trees
        self.sample = sample
        self.counts = counts
        self.ignore = ignore
        self.categorical = categorical
        self.ordered = ordered
        self.na = na
        self.threads = threads
        self.random_state = random_state

    def _grown(self, X: Any, y: Any, config: Config, seed: int | None, **reading: Any) -> Forest:
        sizes: dict[str, Any] = {"trees": self.trees, "sample": self.sample}
        return grow_forest(X, y, config, seed=0 if seed is None else seed, **sizes, **reading)

    def apply(self, X: Any) -> Array:
        """Each row's leaf, with a column for each tree."""
        rows = self._rows(X)
        return np.stack([apply(x, rows, threads=self.threads) for x in self.forest_.trees], axis=1)

    def decision_path(self, X: Any) -> tuple[Any, Ints]:
        """The trees' matrices side by side, and where each begins and the last one ends."""
        rows = self._rows(X)
        paths = [_paths(tree, rows, self.threads) for tree in self.forest_.trees]
        return hstack(paths, "csr"), np.array([0, *accumulate(each.shape[1] for each in paths)])


class TreeClassifier(Classifier, _Tree):
    """A classifier that grows `tree_` by `config`, or by `cart()`. The keywords are `grow`'s.

    >>> model = TreeClassifier().fit([[1, "red"], [2, "red"], [3, "blue"]], ["a", "b", "b"])
    >>> model.predict([[1, None]]).tolist()
    ['a']
    """

    _preset = cart()


class TreeRegressor(Regressor, _Tree):
    """A regressor that grows `tree_` by `config`, or by `cart_regression()`.

    >>> TreeRegressor().fit([[1], [2], [3]], [0.0, 1.0, 1.0]).predict([[5]])
    array([1.])
    """

    _preset = cart_regression()


class ForestClassifier(Classifier, _Forest):
    """A classifier that grows `forest_`. The keywords are `grow_forest`'s.

    >>> ForestClassifier(trees=10).fit([[1], [2]] * 9, ["a", "b"] * 9).predict([[2]]).tolist()
    ['b']
    """

    _preset = FOR_CLASSES


class ForestRegressor(Regressor, _Forest):
    """A regressor that grows `forest_`. The keywords are `grow_forest`'s.

    >>> ForestRegressor(trees=10).fit([[1], [2]] * 9, [0.0, 1.0] * 9).predict([[2]])
    array([1.])
    """

    _preset = FOR_NUMBERS
