"""Generated tables with generated configurations.

EXAMPLES_FACTOR=100 in the environment tries a hundred times as many.
"""

import os

import numpy as np
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.engine import parts
from treelib_fp.testing import Sample, configs, tables
from treelib_fp.testing.judging import Trial

FACTOR = float(os.environ.get("EXAMPLES_FACTOR", "1"))

MOSTLY_PLAIN = (
    *("number", "category", "integer", "boolean") * 2,
    *("ordinal", "extreme", "big integer", "date"),
)


def for_all(count, *strategies):
    return lambda test: settings(max_examples=int(count * FACTOR))(given(*strategies)(test))


def one_of(*options):
    return st.sampled_from(options)


def noisy_table(seed, classifies, rows):
    """A signal with noise, whose values and weights seldom tie."""
    draw = np.random.default_rng(seed)
    x, z = draw.normal(size=(2, rows))
    level, y = draw.integers(4, size=rows), x * z + draw.normal(size=rows) / 2
    features = {"x": x, "z": z.round(), "level": np.array([*"pqrs"])[level], "far": x + z > 1}
    if rows > 100:
        features["many"] = np.char.add("level ", (abs(y) * rows / 20).astype(int).astype(str))
    data = {
        name: np.where(draw.random(rows) < draw.choice([0, 0.1, 0.4]), None, cells).tolist()
        for name, cells in features.items()
    }
    y += level % 2
    data["y"] = (np.digitize(y, [0, 1, 2][: draw.integers(1, 4)]) if classifies else y).tolist()
    weights = draw.lognormal(sigma=draw.choice([0, 0, 1, 3]), size=rows)
    return Sample(data).weighted((weights * np.ceil(1 / weights.mean())).tolist())


@st.composite
def built_in(draw, noisy_rows=None, **shape):
    classifies = draw(st.booleans())
    config = draw(configs(classifies=classifies))
    if noisy_rows and draw(st.booleans()):
        return Trial(config, noisy_table(draw(st.integers(0, 2**32)), classifies, noisy_rows))
    return Trial(config, draw(tables(classifies=classifies, **shape)))


@st.composite
def large(draw):
    """Enough rows for the paths that no budget opens, such as those of columns with many levels."""
    classifies, rows = draw(st.booleans()), draw(one_of(1500, 700))
    config = evolve(
        draw(configs(classifies=classifies)), max_depth=4, bins=draw(one_of(None, 255, 300))
    )
    return Trial(config, noisy_table(draw(st.integers(0, 2**32)), classifies, rows))


def _changes(config):
    numeric, categorical = config.split_numeric, config.split_categorical
    own = [
        {"impurity": parts.wrapped(config.impurity)},
        {"score": parts.wrapped(config.score)},
        {"score": parts.cautious_gain},
        {"score": parts.gain_from_tallies},
        {"choose": parts.wrapped(config.choose)},
        {"choose": parts.most_allowed},
        {"split_numeric": parts.wrapped(numeric)},
        {"split_numeric": parts.listed(numeric)},
        {"split_numeric": parts.at_the_values},
        {"split_numeric": parts.every_other_cut},
        {"split_numeric": parts.bands_or_cuts},
        {"split_numeric": tl.multiway},
        {"split_numeric": tl.one_vs_rest},
        {"split_numeric": tl.thresholds.placed(parts.low_end)},
        {"split_categorical": parts.wrapped(categorical)},
        {"split_categorical": parts.listed(categorical)},
        *[{"split_categorical": parts.pairs_of_levels}] * 2,
        {"inherit": parts.Halving(), "score": parts.gain_within_budget},
    ]
    if config.statistic.classifies:
        return [*own, {"impurity": parts.textbook_entropy}]
    if config.statistic != tl.moments():
        return own
    return [
        *own,
        {"impurity": parts.deviation},
        *[{"statistic": parts.Midrange(), "impurity": parts.spread}] * 4,
        *[{"statistic": parts.RawMoments(), "impurity": parts.mixed_signs}] * 2,
    ]


@st.composite
def users_own(draw, **shape):
    trial = draw(built_in(kinds=MOSTLY_PLAIN, **shape))
    config = trial.config
    for _ in range(draw(st.integers(1, 3))):
        config = evolve(config, **draw(one_of(*_changes(config))))
    return Trial(config, trial.sample)


@st.composite
def combined(draw):
    """The statistics and combinators that `configs` leaves out."""
    classifies = draw(st.booleans())
    config = evolve(draw(configs(classifies=classifies)), choose=tl.best)
    shape = {"targets": [*"ab"] if classifies else [0, 1, 2, 5, 30], "kinds": ["number", "ordinal"]}
    if classifies:
        balanced = evolve(config, statistic=tl.class_counts(weights="balanced"))
        options = [balanced, tl.with_costs(config, {("a", "b"): 3})]
    else:
        shape["columns"] = {"years": [1, 0.5, 3]}
        rates = {"statistic": tl.rates(exposure="years"), "impurity": tl.poisson_deviance}
        medians = {"statistic": tl.medians(), "impurity": tl.absolute_error}
        options = [evolve(config, **rates), evolve(config, **medians)]
    config = draw(one_of(config, *options, *options))
    either = tl.chained(parts.at_the_values, tl.thresholds)
    config = draw(
        one_of(
            config,
            tl.monotone(config, {"x0": 1}),
            evolve(config, score=tl.with_penalties(config.score, {"x0": 0.05})),
            evolve(config, split_numeric=tl.for_column("x0", either, otherwise=tl.thresholds)),
        )
    )
    return Trial(config, draw(tables(classifies=classifies, **shape)))


def any_trial(**shape):
    return built_in(**shape) | users_own(**shape) | combined()


def changed(trials, **options):
    """The same trials with drawn values for some keywords of the configuration."""
    return st.builds(
        lambda trial, changes: Trial(evolve(trial.config, **changes), trial.sample),
        trials,
        st.fixed_dictionaries(options),
    )
