"""Causal trees on simulated trials: coverage, power, false splits and time."""

from functools import partial

import numpy as np

import treelib_fp as tl
from tests.benchmarks.harness import Result, benchmark, timed

causal = partial(tl.causal, treatment="treated")


def normal(random, x, treated, gap=1.0, prognosis=0.0):
    """An outcome, and each row's expected effect."""
    effect = 1 + gap * (x["x0"] > 0)
    known = prognosis * (x["x1"] + (x["x2"] > 0) + np.sin(2 * x["x3"]) / 2)
    return known + effect * treated + random.normal(size=len(treated)), effect


def binary(random, x, treated, gap=0.2):
    effect = 0.05 + gap * (x["x0"] > 0)
    return random.random(len(treated)) < 0.1 + 0.1 * (x["x1"] > 0) + effect * treated, effect


def skewed(random, x, treated, gap=1.0):
    """A lognormal outcome, which the treatment multiplies."""
    rise = 0.2 + gap * (x["x0"] > 0)
    return random.lognormal(size=len(treated)) * (1 + rise * treated), rise * np.exp(0.5)


def trial(seed, size=2000, outcome=normal, share=0.5, design=None, width=5, **options):
    """A trial's table, the keywords to read it with, and its people's expected effects."""
    random, reading, shared = np.random.default_rng(seed), {}, 0.0
    x = {f"x{i}": random.normal(size=size) for i in range(width)}
    treated = random.random(size) < share
    if design in ("clusters", "sites"):  # arms are given to whole groups, or within them
        reading["groups"] = groups = np.arange(size) // 20
        treated = treated[groups] if design == "clusters" else treated
        shared = random.normal(size=size)[groups] * (1 + treated / 2)
    if design == "weights":  # the inverse of each row's chance of its own arm
        chance = np.where(x["x1"] > 0, 0.7, 0.3)
        treated = random.random(size) < chance
        reading["weights"] = 1 / np.where(treated, chance, 1 - chance)
    if design == "counts":
        x = {name: np.sign(each) for name, each in x.items()}
    y, effect = outcome(random, x, treated, **options)
    table = x | {"treated": treated, "y": y + shared}
    if design == "counts":
        cells, counts = np.unique(np.column_stack([*table.values()]), axis=0, return_counts=True)
        table, reading = dict(zip(table, cells.T, strict=True)), {"weights": counts, "counts": True}
    return table, reading, (x, effect)


def covered(config, seeds, **setting):
    """For each leaf of each trial's tree, whether its 95% interval holds its true effect."""
    x, effects = trial(10**6, **setting | {"size": 40_000})[2]
    found = []
    for seed in seeds:
        table, reading, _ = trial(seed, **setting)
        tree = tl.grow(table, "y", config, **reading)
        ids = tl.apply(tree, x)
        truths = np.bincount(ids, effects) / np.bincount(ids)
        for leaf, truth in zip(tl.leaves(tree), truths, strict=True):
            low, high = leaf.tally.interval()
            found += [low <= truth <= high] * (leaf.tally.freedom > 0)
    return found


SETTINGS = {
    "normal": {},
    "strong prognosis": {"prognosis": 5},
    "20% treated": {"share": 0.2},
    "binary": {"outcome": binary},
    "binary, 20% treated": {"outcome": binary, "share": 0.2},
    "lognormal": {"outcome": skewed},
    "lognormal, 20% treated": {"outcome": skewed, "share": 0.2},
    "weights": {"design": "weights", "prognosis": 2},
    "counts": {"design": "counts", "outcome": binary},
    "100 clusters": {"design": "clusters"},
    "100 sites": {"design": "sites"},
}


def _share(work, found, meant, note=""):
    """How often something happened, in percent, beside how often it should."""
    note = f"{note}of {len(found):,}"
    return Result(work, "ideal", 100 * np.mean(found), meant, None, note, "%")


@benchmark
def small_leaves():
    """Intervals that cover, in unpruned trees, whose leaves have some 40 to 100 rows."""
    for name, setting in SETTINGS.items():
        yield _share(name, covered(causal(prune=None, max_depth=None), range(120), **setting), 95)


@benchmark
def coverage():
    """The same at the defaults."""
    for name in "normal", "strong prognosis", "binary, 20% treated", "lognormal":
        yield _share(name, covered(causal(), range(300), **SETTINGS[name]), 95)


def _first_features(seeds, **setting):
    trials = (trial(seed, **setting) for seed in seeds)
    roots = (tl.grow(table, "y", causal(), **reading).root for table, reading, _ in trials)
    return np.array([root.split.feature if root.children else "" for root in roots])


@benchmark
def subgroups():
    """An effect that is larger by one standard deviation of the noise in half of the people."""
    for name in "normal", "strong prognosis", "20% treated", "weights", "100 clusters":
        yield _share(name, _first_features(range(100), **SETTINGS[name]) == "x0", 100, "found, ")
    plain = causal(statistic=tl.effects(treatment="treated", adjust=False))
    roots = [tl.grow(trial(seed, prognosis=5)[0], "y", plain).root for seed in range(100)]
    found = [bool(root.children) and root.split.feature == "x0" for root in roots]
    yield _share("strong prognosis, adjust=False", found, 100, "found, ")


@benchmark
def constant_effect():
    for name, setting in SETTINGS.items():
        yield _share(name, _first_features(range(100), gap=0, **setting) == "", 100, "left whole, ")


@benchmark
def speed():
    """Beside the default regression tree, which is cross-validated too."""
    for size, width in (500, 5), (5_000, 10), (100_000, 20):
        table = trial(0, size, width=width, prognosis=2)[0]
        ours, theirs = (
            timed(partial(tl.grow, table, "y", x))[0] for x in (causal(), tl.regressor())
        )
        yield Result(f"{size:,} x {width}", "regressor()", ours, theirs)


@benchmark
def forest():
    """Trees that are grown one at a time, beside a regression forest, whose trees share a level."""
    table, half = trial(0, 4_000, width=8, prognosis=2)[0], tl.random_features(0.5)
    configs = causal(prune=None, max_depth=None, choose=half), tl.cart_regression(choose=half)
    ours, theirs = (timed(partial(tl.grow_forest, table, "y", x), runs=3)[0] for x in configs)
    yield Result("100 trees, 4,000 x 8", "our regression forest", ours, theirs)
