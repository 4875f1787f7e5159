import inspect
import re
from pathlib import Path

import attrs
import pytest
from mypy import api

import treelib_fp as tl
from treelib_fp.protocols.config import Changes

PRESETS = [tl.id3, tl.c45, tl.cart, tl.cart_regression, tl.classifier, tl.regressor]

SAMPLE = """
from collections import Counter
from typing import NamedTuple
import numpy as np
from numpy.typing import NDArray
import treelib_fp as tl

class Arms(NamedTuple):
    treated: float

def of_counts(counts: NDArray[np.float64]) -> float: ...
def of_arms(arms: Arms) -> float: ...
def own_score(candidate: tl.Candidate) -> float: ...
def untyped(anything): ...

tl.cart()
tl.cart(impurity=of_counts, score=own_score, max_depth=3, min_leaf=0.1, prune=None)
tl.cart(impurity=of_arms, score=untyped)
tl.cart(impurity=untyped, score=lambda candidate: candidate.impurity_drop)
tl.cart(impurity=lambda counts: 1 - counts.max() / counts.sum())
tl.cart(impurity=lambda arms: arms.treated)
tl.id3(impurity=tl.tsallis(3), score=tl.with_penalties(tl.gain, {"a": 1}))
tl.c45(impurity=tl.blend({tl.gini: 1, tl.entropy: 2}), score=tl.blend({tl.gain: 1}))
tl.classifier(statistic=tl.class_counts(weights={"a": 2}), choose=tl.random_features("sqrt"))
tl.regressor(impurity=tl.variance, prune=tl.in_turn(tl.cross_validated(), tl.shrink()))
tl.regressor(statistic=tl.quantiles(0.9), impurity=tl.pinball, missing=tl.surrogates())
tl.cart_regression(split_numeric=tl.thresholds, split_categorical=tl.multiway)
tl.entropy(Counter("abba"))
impurity: tl.Impurity = of_counts
score: tl.Score = tl.gain
strategy: tl.Strategy = tl.subsets
pruner: tl.Pruner = tl.cost_complexity()

tl.cart(max_dept=3)  # wrong
tl.cart(max_depth="3")  # wrong
tl.cart(score=tl.gini)  # wrong
tl.cart(score=tl.variance)  # wrong
tl.cart(score=of_counts)  # wrong
tl.cart(score=tl.tsallis(3))  # wrong
tl.cart(impurity=tl.gain)  # wrong
tl.classifier(impurity=own_score)  # wrong
tl.cart(impurity=tl.with_vetoes(tl.gain))  # wrong
tl.cart(score=tl.blend({tl.gini: 1}))  # wrong
tl.cart(choose=tl.gain)  # wrong
tl.cart(split_numeric=tl.gain)  # wrong
tl.cart(prune=tl.cross_validated)  # wrong
tl.cart(statistic=tl.moments)  # wrong
"""


def test_mypy_finds_each_mistake_in_a_sample_and_nothing_else(tmp_path, monkeypatch, request):
    (sample := tmp_path / "sample.py").write_text(SAMPLE)
    monkeypatch.setenv("MYPYPATH", str(Path(tl.__file__).parents[1]))
    cache = request.config.cache.mkdir("mypy")
    options = "--follow-imports=silent --disable-error-code=empty-body --allow-untyped-defs"
    report, _, _ = api.run([str(sample), f"--cache-dir={cache}", *options.split()])
    lines = SAMPLE.splitlines()
    found = {lines[int(at) - 1] for at in re.findall(r"sample\.py:(\d+): error", report)}
    assert found == {line for line in lines if line.endswith("# wrong")}, report


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_lists_its_keywords_with_its_own_values(preset):
    listed = {name: each.default for name, each in inspect.signature(preset).parameters.items()}
    assert listed == attrs.asdict(preset(), recurse=False)
    assert list(listed) == list(Changes.__annotations__)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("min_samples_leaf", "min_leaf"),
        ("minsplit", "min_split"),
        ("criterion", "impurity="),
        ("ccp_alpha", "cost_complexity"),
        ("random_state", "seed="),
        ("max_dept", "did you mean max_depth"),
        ("colour", "it takes statistic, impurity"),
    ],
)
def test_another_librarys_keyword_gets_an_error_that_names_ours(theirs, ours):
    with pytest.raises(TypeError, match=f"'{theirs}'.*{ours}"):
        tl.cart(**{theirs: 1})


@pytest.mark.parametrize("share", [0.5, 0.99])
def test_a_min_leaf_share_leaves_room_for_two_children(share):
    with pytest.raises(ValueError, match="share"):
        tl.cart(min_leaf=share)
    assert tl.cart(min_split=share, min_leaf=0.49).least_weights(100) == (49, 100 * share)


def test_the_default_presets_are_cart_with_a_pruner():
    assert tl.classifier(prune=None) == tl.cart()
    assert tl.regressor(prune=None) == tl.cart_regression()
    steps = [type(step) for step in tl.classifier().prune.steps]
    assert steps == [tl.cross_validated, tl.shrink]
