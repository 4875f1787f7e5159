"""Conditional-inference trees: the time to fit beside partykit's, and what they do with noise."""

import numpy as np
import pandas as pd

import treelib_fp as tl
from tests.benchmarks.harness import Result, Skip, benchmark, numbers, timed
from tests.peers import partykit as program


@benchmark
def partykit():
    """The program is slow, so it runs once. It times itself, without reading the table."""
    if reason := program.why_no_partykit():
        raise Skip(reason)
    x, y = numbers(100_000)
    classes = pd.DataFrame(x).add_prefix("x").assign(y=pd.Categorical(y))
    x, risk = numbers(20_000, 10, classes=0)
    ends, losses = np.random.default_rng(1).exponential([[1], [2]], (2, len(x)))
    ends *= np.exp(-risk / 2)
    times = pd.DataFrame(x).add_prefix("x")
    times = times.assign(y=np.minimum(ends, losses), event=1.0 * (ends <= losses))
    frames = {"two classes, 100,000 x 20": classes, "survival times, 20,000 x 10": times}
    for (work, frame), theirs in zip(frames.items(), program.fits([*frames.values()]), strict=True):
        seconds, tree = timed(lambda frame=frame: program.ours(tl.grow, frame))
        same = "the same" if program.same_leaves(tree, frame, theirs.leaves) else "OTHER"
        note = f"{same} {len(tl.leaves(tree))} leaves"
        yield Result(work, "partykit", seconds, theirs.seconds, 10, note)


def noise(random, rows=200):
    """Columns that tell nothing, of 2 to `rows` values."""
    columns = {f"{x} levels": random.integers(x, size=rows).astype(str) for x in (2, 5, 20)}
    gaps = np.where(random.random(rows) < 0.5, np.nan, random.normal(size=rows))
    counts = random.integers(4, size=rows)
    return columns | {"4 numbers": counts, "distinct": random.normal(size=rows), "gaps": gaps}


def unrelated(work, random, **changes):
    """The root of a tree for one of the kinds of `WORK`."""
    data = noise(random)
    y, reading = random.normal(size=len(data["gaps"])), {}
    if work == "survival times":
        data["event"], y = random.random(len(y)) < 0.7, np.exp(y)
        config = tl.ctree_survival(event="event", **changes)
    elif work == "balanced classes of 20% and 80%":
        config, y = tl.ctree(statistic=tl.class_counts(weights="balanced"), **changes), y > 0.84
    elif work == "three classes":
        config, y = tl.ctree(**changes), np.digitize(y, [-0.5, 0.5])
    else:
        config = tl.ctree_regression(**changes)
    if work == "numbers, weights 1 to 9 by a feature":
        reading = {"weights": random.uniform(1, 2 + 7 * (data["4 numbers"] == 0)), "counts": False}
    return tl.grow(data, y, config, **reading).root


WORK = [
    "three classes",
    "numbers",
    "survival times",
    "balanced classes of 20% and 80%",
    "numbers, weights 1 to 9 by a feature",
]


@benchmark
def no_signal(tables=2000):
    """How often the root is split, and with `alpha=1` how often by each of the six columns."""
    for seed, work in enumerate(WORK):
        random = np.random.default_rng(seed)
        roots = [unrelated(work, random, alpha=1, max_depth=1) for _ in range(tables)]
        split = 100 * np.mean([root.p_value <= 0.05 for root in roots])
        shares = pd.Series([root.split.feature for root in roots]).value_counts(normalize=True)
        note = ", ".join(f"{name} {share:.1%}" for name, share in sorted(shares.items()))
        yield Result(work, "alpha", split, 5, None, note, "%")
