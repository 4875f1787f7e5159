"""Trying laws on generated tables, and reporting the smallest table that breaks each."""

import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.strategies import SearchStrategy

from treelib_fp.errors import DataWarning, SlowPartWarning
from treelib_fp.kernels import compiled
from treelib_fp.testing.samples import TARGET
from treelib_fp.testing.trials import Trial

EXAMPLES = 80

VALID = "valid result"
"""The law that a part breaks by raising, or by returning what the engine refuses."""

DETERMINISTIC = "deterministic"

_UNSUITED = (
    "If it is meant for other tables, describe them with targets=, features=, missing= or "
    f"statistic=, or skip these with waive={[VALID]}."
)

Names: TypeAlias = str | Iterable[str]
Test: TypeAlias = Callable[[Trial], object]
Breach: TypeAlias = tuple[Test, Trial, Exception]


class Law(NamedTuple):
    """A test that raises `AssertionError`. A costly one is given only `every` so many trials."""

    test: Test
    every: int = 1


def waived(laws: Mapping[str, Law], waive: Names) -> dict[str, Law]:
    """The laws that are left to try."""
    names = [waive] if isinstance(waive, str) else list(waive)
    if unknown := [name for name in names if name not in laws]:
        raise ValueError(f"cannot waive {unknown[0]!r}: the laws here are {tuple(laws)}")
    return {name: law for name, law in laws.items() if name not in names}


@contextmanager
def quietly() -> Iterator[None]:
    """Run many tiny fits: uncompiled, and without the warnings that are meant for real ones."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), compiled(False):
        warnings.simplefilter("ignore", DataWarning)
        warnings.simplefilter("ignore", SlowPartWarning)
        yield


def judge(part: str, laws: Mapping[str, Law], trials: SearchStrategy[Trial], count: int) -> None:
    """Raise one `AssertionError` for all the laws that a part breaks."""
    __tracebackhide__ = True
    drawn = _drawn(trials, count)
    with quietly():
        reports = {name: _report(*breach) for name, breach in _breaches(laws, drawn).items()}
    if reports:
        lines = [f'{part} breaks the law "{name}":\n{report}' for name, report in reports.items()]
        advice = _UNSUITED if VALID in reports else f"If that is meant, pass waive={list(reports)}."
        raise AssertionError("\n".join([*lines, advice]))


def _breaches(laws: Mapping[str, Law], trials: Sequence[Trial]) -> dict[str, Breach]:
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
    what = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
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
