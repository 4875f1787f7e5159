"""Files of earlier versions open whole."""

import json
import re
from decimal import Decimal
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from tests.export.stored import STORED, TYPES, again, every_type, version_2
from treelib_fp.parts.statistics import Events


def current(text):
    return re.sub(r'"version": \d', '"version": 3', text)


def test_stored_files_of_version_1_still_load():
    def load(name):
        return tl.from_json((STORED / name).read_text(), types=TYPES)

    assert load("every_type.json") == every_type()
    play, days = load("play.json"), tl.datasets.play_tennis()
    assert tl.predict(play, days).tolist() == [day["play"] for day in days]
    for name, answers in json.loads((STORED / "answers.json").read_text()).items():
        tree, rows = load(name), made.probes(len(answers))
        predict = tl.predict_proba if tree.classes else tl.predict
        np.testing.assert_allclose(predict(tree, rows), answers, rtol=1e-12)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_in_version_1_the_observations_are_the_weight(path):
    if path.stem != "answers":
        tree = tl.from_json(text := path.read_text(), types=TYPES)
        assert all(node.observations == node.weight for _, node in tl.walk(tree))
        assert tl.to_json(tree) == current(text)


@pytest.mark.parametrize(
    ("leaf", "classes"),
    [
        (tl.Leaf("a", 5.0, nan, (1, 2), inf), "ab"),
        (tl.Leaf("a", 3.0, -1.0, (0.0, 0.0), -5.0), "ab"),
        (tl.Leaf("a", 3.0, 0.0, (Fraction(1), Fraction(2))), "ab"),
        (tl.Leaf("", 0.0, 0.0, (0.0, 0.0), 0.0, (0.5, 0.5)), ("", "b")),
        (tl.Leaf(inf, 3.0, 0.0, tl.Moments(3, inf, -1e-9)), ()),
        (tl.Leaf((), 1.0, 0.0, ()), ()),
        (tl.Leaf(10**400, 1.0, 0.0, None), ()),
    ],
)
def test_odd_figures_that_version_1_allowed_still_load_and_print(leaf, classes):
    root = tl.Branch(tl.Threshold("x", 1), [leaf, leaf], tl.Fallback(), *leaf.figures)
    text = tl.to_json(made.tree_of(root, classes=classes))
    tree = tl.from_json(text.replace('"version": 3', '"version": 1'))
    assert tl.to_json(tree) == text
    assert (len(str(tree).splitlines()), len(str(tl.rules(tree)).splitlines())) == (3, 2)


COUNTS, MEANS = made.leaf(2, 1), tl.Leaf((1.0, 2.0), 2.0, 0.1, (tl.Moments(2.0, 1.0, 1.0),) * 2)
MEDIAN = tl.Leaf(2.0, 2.0, 0.1, tl.Median(2.0, 2.0, 0.1))


@pytest.mark.parametrize(
    ("sound", "change", "costs"),
    [
        *[(COUNTS, {"tally": x}, None) for x in [(inf, 1.0), (1.0, nan), (0.0, 0.0), (1e308,) * 2]],
        (COUNTS, {"tally": (Decimal(1), Decimal(2))}, None),
        (COUNTS, {}, ((0.0, nan), (1.0, 0.0))),
        *[(MEDIAN, {"tally": tl.Median(2.0, x, 0.1)}, None) for x in (None, "a", Decimal("sNaN"))],
        (MEDIAN, {"tally": Events(2.0, "a", None, 0.1)}, None),
        (MEDIAN, {"tally": (tl.Moments(2.0, "a", 1.0), 3)}, None),
        *[(MEANS, {"value": (1.0, x)}, None) for x in (None, "a", Decimal(1))],
    ],
)
def test_a_hand_built_leaf_that_version_1_allowed_still_loads_and_predicts(sound, change, costs):
    odd = evolve(sound, **change)
    root = tl.Branch(tl.Threshold("x", 1), [odd, sound], tl.Fallback(), *sound.figures)
    text = tl.to_json(evolve(made.tree_of(root, classes="ab" * (sound is COUNTS)), costs=costs))
    tree = tl.from_json(text.replace('"version": 3', '"version": 1'))
    assert tl.to_json(tree) == text
    assert (len(str(tree).splitlines()), tl.to_html(tree).count('"tl-way"')) == (3, 3)
    assert tl.predict(tree, {"x": [0, 2]}).tolist() == [odd.value, sound.value]


@pytest.mark.parametrize(("name", "tree"), version_2().items(), ids=version_2())
def test_stored_files_of_version_2_still_load(name, tree):
    text = (STORED.with_name("version_2") / f"{name}.json").read_text()
    assert tl.from_json(text) == tree
    assert tl.to_json(tree) == current(text)


GROWN = json.loads((STORED.with_name("version_2") / "answers.json").read_text())


@pytest.mark.parametrize("name", GROWN)
def test_what_release_0_2_grew_opens_whole(name):
    model = tl.from_json(text := (STORED.with_name("version_2") / name).read_text())
    predict = tl.predict_proba if model.classes else tl.predict
    np.testing.assert_allclose(predict(model, tl.datasets.penguins()[3::70]), GROWN[name], 1e-12)
    assert tl.to_json(model) == current(text)


FORESTS = json.loads((STORED.with_name("version_4") / "answers.json").read_text())


@pytest.mark.parametrize("name", FORESTS)
def test_forests_stored_as_arrays_open_whole(name):
    text = (STORED.with_name("version_4") / f"{name}.json").read_text()
    forest, before = tl.from_json(text), STORED.with_name("version_3") / f"{name}.json"
    predict = tl.predict_proba if forest.classes else tl.predict
    np.testing.assert_allclose(predict(forest, tl.datasets.penguins()[3::70]), FORESTS[name], 1e-12)
    assert (tl.to_json(forest), tl.from_json(before.read_text())) == (text, forest)


def test_a_stored_forest_predicts_and_keeps_its_scores():
    forest = tl.from_json((STORED.with_name("version_2") / "forest.json").read_text())
    assert tl.predict_proba(forest, {"x": [1, 2]})[:, 0] == pytest.approx([5 / 6, 11 / 24])
    assert forest.out_of_bag == version_2()["forest"].out_of_bag
    grown = tl.grow_forest({"x": range(9)}, [0.5, 2.0, 3.0] * 3, trees=3)
    assert (again(grown), again(grown).out_of_bag) == (grown, grown.out_of_bag)
