"""The real programs, on random tables with gaps and on rows that neither side has seen."""

import numpy as np
import pytest

import treelib_fp as tl
from tests.peers import programs


@pytest.mark.parametrize(
    ("classes", "options", "config"),
    [
        (2, ["-U"], tl.c45(prune=tl.collapse)),
        (3, [], tl.c45()),
        (
            5,
            ["-S", "-C", 0.4, "-M", 5],
            tl.c45(min_leaf=5, prune=tl.in_turn(tl.collapse, tl.pessimistic(0.4, raising=False))),
        ),
    ],
    ids=["unpruned", "default", "options"],
)
def test_c45_is_j48_on_new_rows(classes, options, config):
    if reason := programs.why_no_j48():
        pytest.skip(reason)
    frame = programs.random_frame(classes, 900, classes, levels=(2, 4, 15))
    theirs, ours = programs.j48(frame[:600], frame, *options), tl.grow(frame[:600], "y", config)
    assert len(tl.leaves(ours)) == theirs.leaves > 5
    np.testing.assert_allclose(tl.predict_proba(ours, frame), theirs.answers, rtol=0, atol=6e-4)


def test_c45_is_j48_under_fractional_weights_with_a_mean_of_one():
    if reason := programs.why_no_j48():
        pytest.skip(reason)
    frame, weights = programs.random_frame(0, 600, 3), np.resize([0.25, 1.75, 0.5, 1.5], 600)
    theirs = programs.j48(frame, frame, weights=weights)
    ours = tl.grow(frame, "y", tl.c45(), weights=weights)
    assert len(tl.leaves(ours)) == theirs.leaves > 5
    np.testing.assert_allclose(tl.predict_proba(ours, frame), theirs.answers, rtol=0, atol=6e-4)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_rpart_configuration_is_rpart_on_new_rows(classes):
    if reason := programs.why_no_rpart():
        pytest.skip(reason)
    frame = programs.random_frame(classes, 900, classes, levels=(2, 4, 10 if classes > 2 else 25))
    cuts = tl.thresholds.placed(programs.below_midpoint)
    missing = tl.surrogates(cuts=cuts.at_least(2))
    config = programs.like_rpart(bool(classes), split_numeric=cuts, missing=missing)
    theirs, ours = programs.rpart(frame[:600], frame), tl.grow(frame[:600], "y", config)
    assert len(tl.leaves(ours)) == theirs.leaves > 3
    answers = tl.predict_proba(ours, frame) if classes else tl.predict(ours, frame)[:, None]
    np.testing.assert_allclose(answers, theirs.answers, rtol=1e-9)
