"""The trees of Weka's Id3 and J48 and of rpart, as they were recorded on public tables."""

import csv
import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import treelib_fp as tl
from tests.peers.programs import like_rpart

FOLDER = os.environ.get("TREELIB_FP_REFERENCE")
pytestmark = pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning")


def goldens(program):
    if not FOLDER:
        reason = "TREELIB_FP_REFERENCE does not name the folder of the peers' results"
        return pytest.mark.skip(reason=reason)
    files = sorted(Path(FOLDER, program).glob("*.json"))
    assert files, f"no results of {program} in {FOLDER}"
    return pytest.mark.parametrize("file", files, ids=lambda file: file.stem)


@cache
def about(name):
    return json.loads(Path(FOLDER, "data", "index.json").read_text())[name]


@cache
def records(name):
    with Path(FOLDER, "data", f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return tuple(csv.DictReader(file))


@cache
def grown(name, config):
    target = about(name)["target"]
    as_text = about(name)["categorical"] + [target] * bool(about(name)["classes"])
    return tl.grow(records(name), target, config, categorical=as_text)


def rpart_tree(name):
    return grown(name, like_rpart(bool(about(name)["classes"])))


def assert_same_size_and_labels(tree, name, golden):
    assert len(tl.leaves(tree)) == golden["n_leaves"] - golden.get("n_empty_leaves", 0)
    expected = golden["predictions"] if tree.classes else pytest.approx(golden["predictions"], 1e-9)
    assert tl.predict(tree, records(name)).tolist() == expected


@goldens("id3")
def test_id3_predicts_as_id3_does(file):
    golden = json.loads(file.read_text())
    assert_same_size_and_labels(grown(file.stem, tl.id3()), file.stem, golden)


@goldens("j48")
@pytest.mark.parametrize("fit", ["pruned", "unpruned"])
def test_c45_predicts_as_j48_does(file, fit):
    golden = json.loads(file.read_text())[fit]
    tree = grown(file.stem, tl.c45() if fit == "pruned" else tl.c45(prune=tl.collapse))
    assert_same_size_and_labels(tree, file.stem, golden)
    found = tl.predict_proba(tree, records(file.stem))
    np.testing.assert_allclose(found, golden["distributions"], rtol=0, atol=2e-6)


@goldens("rpart")
def test_the_rpart_configuration_predicts_as_rpart_does(file):
    assert_same_size_and_labels(rpart_tree(file.stem), file.stem, json.loads(file.read_text()))


def first_goes_left(split, rule):
    """Whether a split's first side is the left one of rpart's rule, which must be the same rule."""
    assert split.feature == rule["feature"]
    if "threshold" in rule:
        assert split.value == pytest.approx(rule["threshold"], rel=0.01, abs=0.01)
        return rule["less_than_goes"] == "left"
    sides = [sorted(split.values), sorted(split.others)]
    assert sorted(sides) == sorted([rule["left_levels"], rule["right_levels"]])
    return sides[0] == rule["left_levels"]


@goldens("rpart")
def test_splits_and_surrogates_are_those_of_rpart(file):
    golden = json.loads(file.read_text())
    if not golden["matches"]["tree"] or not golden["matches"]["surrogates"]:
        pytest.skip(f"rpart's quirks {golden['quirks']} change this tree or its surrogates")
    pairs = [(rpart_tree(file.stem).root, golden["tree"])]
    for ours, theirs in pairs:
        assert (ours.weight, bool(ours.children)) == (theirs["n"], "feature" in theirs)
        if ours.children:
            left = 0 if first_goes_left(ours.split, theirs) else 1
            for mimic, rule in zip(ours.fallback.surrogates, theirs["surrogates"], strict=True):
                assert (mimic.children[0] == left) == first_goes_left(mimic.split, rule)
                assert mimic.agreement == pytest.approx(rule["agreement"], abs=1e-6)
            pairs.append((ours.children[left], theirs["left"]))
            pairs.append((ours.children[1 - left], theirs["right"]))
