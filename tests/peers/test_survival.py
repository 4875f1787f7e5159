"""Curves, medians and the concordance are those of R's survival package."""

import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from tests.peers.survival import answers, why_no_r

CODE = """
fit <- survfit(Surv(time, event) ~ 1, d, weights = w)
index <- concordance(Surv(time, event) ~ risk, d, weights = w, reverse = TRUE)$concordance
say(fit$time, fit$surv, fit$cumhaz, fit$n.risk, quantile(fit, 0.5, conf.int = FALSE), index)
"""
CONFIG = tl.cart_survival(event="event", min_leaf=3, max_depth=3)


def table(seed):
    """Small tables have curves that rest at a half. Some have ties, and some have weights."""
    random, size = np.random.default_rng(seed), [8, 12, 20, 150][seed % 4]
    x = random.normal(size=size)
    time = random.exponential(np.exp(x)).round(1 if seed % 3 else 5)
    event = (random.random(size) < [0.95, 0.5][seed % 5 > 2]) | (time == time.min())
    weights = random.uniform(0.5, 2, size) if seed % 7 < 2 else 1.0
    return pd.DataFrame({"x": x, "time": time, "event": 1 * event, "w": weights})


def test_the_figures_are_those_of_survfit_and_concordance():
    if reason := why_no_r():
        pytest.skip(reason)
    frames = list(map(table, range(24)))
    trees = [tl.grow(frame, "time", CONFIG, weights="w") for frame in frames]
    for frame, tree in zip(frames, trees, strict=True):
        frame["risk"] = tl.predict(tl.hazard_ratios(tree), frame)
    for frame, tree, theirs in zip(frames, trees, answers(CODE, frames), strict=True):
        curve, scores = tree.root.tally, tl.evaluate(tree, frame, "time", weights="w")
        median = np.nan if tree.root.value == np.inf else tree.root.value
        ours = curve.times, curve.heights, curve.hazard(curve.times), curve.at_risk, median
        for own, other in zip([*ours, scores.concordance], theirs, strict=True):
            np.testing.assert_allclose(own, other, 1e-10, 1e-14)
