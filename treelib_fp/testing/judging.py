"""Trials of a part on one table each, and the report of the smallest that breaks a law."""

import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import combinations, compress
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, frozen
from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.strategies import SearchStrategy
from toolz import dissoc, groupby, unique

from treelib_fp.arrays import Floats
from treelib_fp.errors import DataWarning, SlowPartWarning, name_of
from treelib_fp.kernels import compiled
from treelib_fp.protocols.config import Config
from treelib_fp.spec.groups import Group
from treelib_fp.spec.records import Record
from treelib_fp.spec.recursion import tally
from treelib_fp.spec.training import RecordTraining
from treelib_fp.testing.comparing import close
from treelib_fp.testing.samples import TARGET, Sample
from treelib_fp.tree.nodes import Tree

ROUNDING = 1e-7
"""Relative, and this wide because a square root magnifies rounding near zero."""

NOISE = 1e-12
"""What may be left of a zero where nothing gives a scale."""

MOST_PAIRS = 6


@frozen(eq=False)
class Trial:
    """A configuration that holds the part under test, and a table to try it on.

    Laws speak of some rows as a weight for each of the root's records, 0 for those left out.
    `under` names what a report must mention of the configuration.
    """

    config: Config
    sample: Sample
    under: str = ""

    def on(self, sample: Sample) -> "Trial":
        """The same part on another table."""
        return evolve(self, sample=sample)

    @cached_property
    def tree(self) -> Tree:
        return self.sample.grow(self.config)

    @cached_property
    def root(self) -> Group:
        """The table as the specification sees it."""
        sample = self.sample
        training = RecordTraining.read(sample.data, sample.target, self.config, **sample.reading)
        return training.group(training.site)

    @cached_property
    def weights(self) -> Floats:
        return np.array([record.weight for record in self.root.records])

    def group(self, weights: Floats) -> Group:
        """The records with these weights, as a node of their own."""
        records = reweighted(self.root.records, weights)
        return tally(self.root.place.holding(records), records)

    def only(self, *rows: int) -> Floats:
        """A weight of 1 for these records."""
        return np.bincount(rows, minlength=len(self.weights)).astype(float)

    @cached_property
    def cuts(self) -> list[tuple[Floats, Floats]]:
        """The rows cut in two: as they come, in the order of their targets, and by a small tilt."""
        count, weights = len(self.weights), self.weights
        by_target = sorted(range(count), key=lambda row: self._targets[row])
        shares = [
            self.only(*rows[:cut])
            for rows in (range(count), by_target)
            for cut in sorted({1, count // 2, count - 1} - {0, count})
        ]
        shares += [0.45 + 0.1 * each for each in shares[1::3]]
        return [(weights * each, weights * (1 - each)) for each in shares]

    @cached_property
    def halves(self) -> list[tuple[Group, Group]]:
        """The two sides of each of the `cuts`."""
        return [(self.group(left), self.group(right)) for left, right in self.cuts]

    @property
    def groups(self) -> list[Group]:
        """The root and all the `halves`."""
        return [self.root, *(side for sides in self.halves for side in sides)]

    @cached_property
    def kinds(self) -> list[list[int]]:
        """Records that agree on the columns that the statistic reads: one for each target."""
        records, read = self.root.records, self.config.statistic.columns
        alike = groupby(lambda i: tuple(map(records[i].values.get, read)), range(len(records)))
        return [list(unique(rows, self._targets.__getitem__)) for rows in alike.values()]

    @property
    def pairs(self) -> Iterator[tuple[Floats, Floats]]:
        """Two records that differ in their target, and in nothing else that the statistic reads."""
        pairs = [pair for rows in self.kinds for pair in combinations(rows, 2)]
        return ((self.only(one), self.only(other)) for one, other in pairs[:MOST_PAIRS])

    @cached_property
    def mirrored(self) -> "Trial":
        """The same records with the order of the classes reversed."""
        classes = self.root.place.training.schema.classes
        opposite = dict(zip(classes, classes[::-1], strict=True))
        labels = (opposite.get(label, label) for label in self.sample.data[TARGET])
        return self.on(self.sample.changed({TARGET: labels}))

    @cached_property
    def _targets(self) -> list[tuple[float, ...]]:
        return [tuple(np.ravel(record.target).tolist()) for record in self.root.records]


def reweighted(records: Iterable[Record], weights: Floats) -> list[Record]:
    """The records whose new weight is not 0."""
    pairs = zip(records, weights.tolist(), strict=True)
    return [record._replace(weight=weight) for record, weight in pairs if weight]


def slack(*sizes: float) -> float:
    """How far rounding may move a figure that comes from figures of these sizes."""
    return 10 * ROUNDING * max(abs(size) if np.isfinite(size) else 0 for size in sizes) + NOISE


def shown(value: Any) -> str:
    """A figure or a tally, in few digits."""
    if isinstance(value, np.ndarray):
        return shown(value.tolist())
    if hasattr(value, "_fields"):
        fields = (f"{name}={shown(each)}" for name, each in value._asdict().items())
        return f"{type(value).__name__}({', '.join(fields)})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(shown, value))}]"
    return f"{value + 0:.7g}" if isinstance(value, float) else repr(value)


def repeats(results: Callable[[Trial], Sequence[object]], trial: Trial) -> None:
    """The law that a part's `results` come out the same when they are worked out afresh."""
    for first, second in zip(results(trial), results(evolve(trial)), strict=True):
        if not close(first, second, tolerance=0):
            raise AssertionError(f"one input gives {first!r}, and then {second!r}")


VALID = "valid result"
"""The law that a part breaks by raising, or by returning what the engine refuses."""

DETERMINISTIC = "deterministic"

_UNSUITED = (
    "If it is meant for other tables, describe them with targets=, features=, missing= or "
    f"statistic=, or skip these with waive={[VALID]}."
)
_TWO_CLASSES = '. If it is meant for two classes only, say so: targets=["no", "yes"]'

Names: TypeAlias = str | Iterable[str]
Test: TypeAlias = Callable[[Trial], object]
Breach: TypeAlias = tuple[Test, Trial, Exception]
Laws: TypeAlias = dict[str, tuple[Test, int]]
"""By name, a test that raises `AssertionError`, and an n: a costly test gets every nth trial."""


@contextmanager
def quietly() -> Iterator[None]:
    """Run many tiny fits: uncompiled, and without the warnings that are meant for real ones."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), compiled(False):
        warnings.simplefilter("ignore", DataWarning)
        warnings.simplefilter("ignore", SlowPartWarning)
        yield


def judge(
    part: object, laws: Laws, trials: SearchStrategy[Trial], waive: Names, count: int
) -> None:
    """Raise one `AssertionError` for all the laws that a part breaks, unless they are waived."""
    __tracebackhide__ = True
    waived = [waive] if isinstance(waive, str) else list(waive)
    if unknown := [name for name in waived if name not in laws]:
        raise ValueError(f"cannot waive {unknown[0]!r}: the laws here are {tuple(laws)}")
    laws, drawn = dissoc(laws, *waived), _drawn(trials, count)
    with quietly():
        reports = {name: _report(*breach) for name, breach in _breaches(laws, drawn).items()}
    if reports:
        own = type(part).__name__ if type(part).__repr__ is object.__repr__ else name_of(part)
        own = "the configuration" if isinstance(part, Config) else own
        lines = [f'{own} breaks the law "{name}":\n{report}' for name, report in reports.items()]
        advice = _UNSUITED if VALID in reports else f"If that is meant, pass waive={list(reports)}."
        raise AssertionError("\n".join([*lines, advice]))


def _breaches(laws: Laws, trials: Sequence[Trial]) -> dict[str, Breach]:
    """The first trial that breaks each law. Other errors count only if nothing explains them."""
    found: dict[str, Breach] = {}
    invalid: dict[str, Breach] = {}
    for name, (test, every) in laws.items():
        for trial in trials[every - 1 :: every]:
            error = error_of(test, trial)
            if error and (name == VALID or isinstance(error, AssertionError)):
                found[name] = test, trial, error
                break
            if error and VALID in laws:
                invalid.setdefault(VALID, (test, trial, error))
        if found.keys() & {VALID, DETERMINISTIC}:
            break  # the other laws would only repeat this one
    return found or invalid


def _drawn(trials: SearchStrategy[Trial], count: int) -> Sequence[Trial]:
    """Some trials, the plainest first, whatever Hypothesis profile is in force."""
    drawn: list[Trial] = []

    @seed(0)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    @given(trials)
    def collect(trial: Trial) -> None:
        drawn.append(trial)

    collect()
    return sorted(drawn, key=lambda trial: (bool(trial.under), len(trial.sample)))


def error_of(test: Test, trial: Trial) -> Exception | None:
    """What a test raises, if anything."""
    try:
        test(trial)
    except Exception as error:
        return error
    return None


def _report(test: Test, trial: Trial, error: Exception) -> str:
    """What goes wrong on a table from which no column, row or weight can be taken away."""
    while found := next(_simpler_failures(test, trial, error), None):
        trial, error = found
    what = f"{type(error).__name__}: {error}"
    if isinstance(error, AssertionError):
        what = f"{error}{_TWO_CLASSES if _classes(trial) > 2 else ''}"
    under = f", under {trial.under}" if trial.under else ""
    return textwrap.indent(f"{what}\non {trial.sample!r}{under}", "    ")


def _simpler_failures(
    test: Test, trial: Trial, error: Exception
) -> Iterator[tuple[Trial, Exception]]:
    """Simpler trials that fail in the same way. A part may raise only for want of a class."""
    classes = _classes(trial)
    least = min(classes, 2) if isinstance(error, AssertionError) else classes
    for sample in trial.sample.simpler():
        simpler = trial.on(sample)
        if sample.data and _classes(simpler) >= least:
            again = error_of(test, simpler)
            if again and _sort_of(again) == _sort_of(error):
                yield simpler, again


def _sort_of(error: Exception) -> tuple[Any, ...]:
    opening = [] if isinstance(error, AssertionError) else str(error).split()[:3]
    return type(error), type(error.__cause__), opening


def _classes(trial: Trial) -> int:
    labels = trial.sample.data.get(TARGET, ()) if trial.config.statistic.classifies else ()
    return len(set(compress(labels, trial.sample.weights)))
