"""Timing and reporting for the benchmarks.

A benchmark is a generator function marked `@benchmark`. It yields a `Result` for each comparison,
or raises `Skip`. `python -m tests.benchmarks [name ...]` runs them and prints a table.
"""

import gc
from time import perf_counter
from typing import NamedTuple

import numpy as np

BENCHMARKS = {}


class Skip(Exception):
    """The benchmark cannot run here, for the reason given."""


class Result(NamedTuple):
    """Our cost beside a peer's: seconds, unless `unit` says otherwise. Less is better."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None
    note: str = ""
    unit: str = "s"

    def __str__(self):
        ratio = self.theirs / self.ours
        target = "" if self.target is None else f"{self.target:.2g}x"
        missed = " missed" if self.target is not None and ratio < self.target else ""
        ours, theirs = (shown(cost, self.unit) for cost in (self.ours, self.theirs))
        cells = self.work, self.peer, ours, theirs, f"{ratio:.2f}x", target + missed, self.note
        return "| " + " | ".join(cells) + " |"


HEADER = "| Work | Peer | Ours | Theirs | Ratio | Target | Note |\n" + "|---" * 7 + "|"


def shown(cost, unit):
    if unit != "s" or cost >= 0.9995:
        return f"{cost:.3g} {unit}"
    return f"{cost * 1e3:.3g} ms" if cost >= 0.9995e-3 else f"{cost * 1e6:.3g} µs"


def benchmark(function):
    BENCHMARKS[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def timed(job, *, runs=5, budget=4.0):
    """The best time of at least `runs` calls and the job's result; a slow job gets fewer calls.

    A quick job is repeated for half a second, so that it is measured warm.
    """
    times = []
    gc.collect()
    while (len(times) < runs and (sum(times) < budget or len(times) < 2)) or sum(times) < 0.5:
        start = perf_counter()
        result = job()
        times.append(perf_counter() - start)
        if times[-1] > 3 * budget:
            break
    return min(times), result


def numbers(rows, columns=20, classes=2, *, missing=0.0, seed=0):
    """Normal features, and a noisy function of the first five cut into classes (0: left as is)."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    a, b, c, d, e = (x[:, i % columns] for i in range(5))
    y = a + b * c + np.sin(2 * d) + 0.5 * e + random.normal(size=rows)
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    if missing:
        x[random.random(x.shape) < missing] = np.nan
    return x, y
