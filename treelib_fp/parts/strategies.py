"""Strategies made of others. The engine runs each of those in its own batch form."""

from collections.abc import Iterable, Iterator
from typing import Self

from attrs import evolve, field, frozen
from attrs.validators import deep_iterable, is_callable

from treelib_fp.errors import DataError, name_of
from treelib_fp.protocols.offers import Strategy
from treelib_fp.protocols.views import Column, Schema
from treelib_fp.table.wording import some
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import Name


@frozen(repr=False)
class Chained:
    """See `chained`."""

    strategies: tuple[Strategy, ...] = field(validator=deep_iterable(is_callable()))

    def for_feature(self, feature: Feature) -> tuple[Strategy, ...]:
        return self.strategies

    def __call__(self, column: Column) -> Iterator[Split]:
        return (split for strategy in self.strategies for split in strategy(column))

    def __repr__(self) -> str:
        return f"chained({', '.join(map(name_of, self.strategies))})"


def chained(*strategies: Strategy) -> Chained:
    """The splits of each strategy in turn. On a tie the earlier one wins.

    >>> from treelib_fp import multiway, one_vs_rest
    >>> chained(one_vs_rest, multiway)
    chained(one_vs_rest, multiway)
    """
    return Chained(strategies)


@frozen(repr=False)
class for_column:
    """One strategy for the named column, and another for the rest.

    >>> import treelib_fp as tl
    >>> config = tl.cart(split_categorical=for_column("outlook", tl.multiway, otherwise=tl.subsets))
    >>> tl.grow(tl.datasets.play_tennis(), "play", config).root.split
    Multiway(feature='outlook', values=('overcast', 'rainy', 'sunny'))
    """

    name: Name
    strategy: Strategy = field(validator=is_callable())
    otherwise: Strategy = field(validator=is_callable(), kw_only=True)
    ordered: bool | None = field(default=None, kw_only=True)

    def bind(self, schema: Schema) -> Self:
        features = schema.layout.by_name
        if self.name not in features:
            known = some(list(features), 12)
            raise DataError(f"for_column names {self.name!r}, but the features are {known}")
        return evolve(self, ordered=features[self.name].ordered)

    def for_feature(self, feature: Feature) -> tuple[Strategy]:
        if self.ordered not in (None, feature.ordered):
            keyword = "split_numeric" if self.ordered else "split_categorical"
            raise DataError(f"column {self.name!r} is split by {keyword}: pass {self!r} there")
        return (self.strategy if feature.name == self.name else self.otherwise,)

    def __call__(self, column: Column) -> Iterable[Split]:
        return (self.strategy if column.name == self.name else self.otherwise)(column)

    def __repr__(self) -> str:
        strategy, otherwise = name_of(self.strategy), name_of(self.otherwise)
        return f"for_column({self.name!r}, {strategy}, otherwise={otherwise})"
