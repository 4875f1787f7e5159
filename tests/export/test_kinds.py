"""Every kind of node reads through its description, and is stored and checked."""

import json
import pickle
import subprocess
import sys
from functools import cache
from math import inf, isnan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from matplotlib import pyplot

import treelib_fp as tl
from tests.export.test_pictures import Page
from tests.export.test_slides import PICTURES, cards, shown
from treelib_fp.export.style import GIVEN, GREY, INK
from treelib_fp.tree.survival import Hazard

CUT = tl.Threshold("x", 1.5)
EXPORTS = str, tl.to_text, tl.rules, *PICTURES
STUDY = {"x": [1, 1, 1, 2, 2, 2], "t": [1, 2, 4, 3, 8, 10], "died": [1, 1, 1, 1, 0, 0]}
STORED = Path(__file__).parent / "version_3"


@pytest.fixture(autouse=True)
def _closed_figures():
    yield
    pyplot.close("all")


def stump(top, *sides, p_value=None, classes=(), auxiliary=()):
    """A tree on x, from each node's value and tally."""
    root, *leaves = (
        tl.Leaf(x, n, 0.0, y, 0.0) for (x, y), n in zip((top, *sides), (6.0, 3.0, 3.0), strict=True)
    )
    branch = tl.Branch(CUT, leaves, tl.Fallback((1.0, 0.0)), *root.figures, p_value)
    features = tl.Feature("x"), tl.Feature("<b>", "category", ("p", "q"))
    layout = tl.Layout(features, ("x", "<b>", "t", *auxiliary), ("t",), auxiliary=auxiliary)
    return tl.Tree(branch, layout, classes)


@cache
def kinds():
    times, ended = STUDY["t"], np.array(STUDY["died"])
    curves = [tl.Curve(times[x], ended[x], 1 - ended[x]) for x in map(slice, (0, 0, 3), (6, 3, 6))]
    sure = [tl.Effect(x, 0.5, 2.0, x, 2.0, 0.0, 10.0) for x in (2.0, 3.0)]
    effects = *sure, tl.Effect(2.0, inf, 0.0, 2.0, 3.0, 0.0, 0.0)
    terms = tl.Term("x", 0.25, 2005.8, low=0, high=9), tl.Term("<b>", -1.5, 0.4, level="p")
    lines = [(tl.Linear(x, terms, "logistic", joint=True), (1.0, 2.0)) for x in (0.0, -1.25, 2.0)]
    return {
        "curves": stump(*[(x.median, x) for x in curves], p_value=0.0123, auxiliary=("died",)),
        "hazards": stump(*[(1.5, Hazard(2.0, 1.0))] * 3, auxiliary=("died",)),
        "effects": stump(*[(x.effect, x) for x in effects], auxiliary=("arm",)),
        "arms": stump(*[(1.0, tl.Arms(2.0, 3.0, 0.5, 1.0, 2.0, 0.0))] * 3, auxiliary=("arm",)),
        "slopes": stump(*lines, classes=("no", "yes")),
    }


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("curves", ["median t", "not reached", "events 3"]),
        ("effects", ["effect on t", "se 0.5", "95% CI 1.886 to 4.114", "its parent's"]),
        ("slopes", ["-1.25 + slopes", "log-odds of yes", "<b> = p   -1.5", "2005.8  0 to 9"]),
    ],
)
def test_every_export_shows_every_kind(export, kind, texts):
    text = shown(export, kinds()[kind])
    assert [each for each in texts if each not in text] == []
    assert text.count("log-odds") <= 1


@pytest.mark.parametrize(("p", "text"), [(0.0123, "p=0.0123"), (0.0, "p<0.001")])
def test_a_branch_shows_its_p_value_while_it_shows_its_split(p, text):
    tree = evolve(tree := kinds()["curves"], root=evolve(tree.root, p_value=p))
    assert all(shown(export, tree).count(text) == 1 for export in (str, *PICTURES))
    assert text in shown(tl.plot, tree, horizontal=True)
    assert text not in tl.to_text(tree, max_depth=0)


def test_a_leaf_draws_the_steps_of_its_curve():
    root, first, _ = cards(kinds()["curves"], data=STUDY | {"t": [5] * 6}, target="t")
    lines = dict(first.chart.lines)
    x, y = np.transpose(lines[INK])
    assert x == pytest.approx([0, 0.1, 0.1, 0.2, 0.2, 0.4, 0.4])
    assert y == pytest.approx([1, 1, 2 / 3, 2 / 3, 1 / 3, 1 / 3, 0])
    assert (lines[GREY][-1], lines[GIVEN][-1]) == (pytest.approx((1, 1 / 3)), (0.5, 0))
    assert root.given == "data: median 5, events 4, n=6"


def test_a_long_curve_is_drawn_and_stored_in_proportion():
    x, times = np.random.default_rng(0).random((2, 1200))
    study = {"x": x, "t": times * (1 + x), "died": np.arange(1200) % 3 > 0}
    tree = tl.grow(study, "t", tl.cart_survival(event="died", max_depth=2))
    text = tl.to_json(tree)
    assert len(text) < 1200 * 30
    assert tl.from_json(text) == tree
    assert max(len(y) for x in cards(tree) if x.chart for _, y in x.chart.lines) < 230


def test_a_branch_keeps_a_curve_that_is_not_its_childrens():
    other = evolve(tree := kinds()["curves"], root=evolve(tree.root, tally=tl.Curve([1], [6], [0])))
    assert (tl.to_json(tree).count('"curve"'), tl.to_json(other).count('"curve"')) == (2, 3)
    assert tl.from_json(tl.to_json(other)) == other


def test_segments_measure_curves_on_the_rows_given():
    rows = {"x": [1, 1, 1], "t": [7, 9, 20], "died": [0, 1, 0]}
    found = tl.segments(kinds()["curves"], rows, "t", weights=[1, 3, 1], counts=True)
    first, second = pickle.loads(pickle.dumps(found))
    assert (first.n, first.median, first.events, first.train_median) == (5, 9, 3, 2)
    assert (first.mean, isnan(second.median), second.train_median) == (None, True, inf)
    assert "not reached" in str(found)
    assert pd.DataFrame(found.to_dicts())["train_median"].dtype == float


def test_segments_give_a_trees_own_effects_and_measure_no_others():
    first, second = tl.segments(tree := kinds()["effects"], STUDY)
    assert (first.train_effect, first.train_se, isnan(second.train_se)) == (3, 0.5, True)
    assert (first.train_low, first.train_high) == tl.leaves(tree)[0].tally.interval()
    for call in tl.segments, tl.to_html:
        with pytest.raises(TypeError, match="refit"):
            call(tree, data=STUDY, target="t")


def test_a_leaf_with_slopes_claims_no_one_answer():
    tree = kinds()["slopes"]
    assert [rule.confidence for rule in tl.rules(tree)] == [None, None]
    assert "adjusted" not in tl.to_text(evolve(tree, class_factors=(1.0, 2.0)), positive="yes")
    found = tl.segments(tree, STUDY, ["no", "yes"] * 3, positive="yes")
    assert (found[0].rate, found[0].value) == (1 / 3, "-1.25 + slopes")
    assert "log-odds of yes" in str(found)
    assert (Page(html := tl.to_html(tree)).open, "<b> = p" in html) == ([], False)


def test_slopes_that_differ_are_written_in_each_leaf():
    own = tl.Linear(3, [tl.Term("x", -2, -1.5, high=9), tl.Term("<b>", 1, level="q")])
    tree = stump((0.0, ()), (tl.Linear(1, [tl.Term("x", 2 / 3)]), ()), (own, ()))
    assert [line.partition(" → ")[2] for line in str(tree).splitlines()] == [
        *("", "1 + 0.6667 * x  [n=3]"),
        "3 - 2 * (clip(x, -inf, 9) + 1.5) + 1 * [<b> = q]  [n=3]",
    ]
    assert tl.from_json(tl.to_json(tree)) == tree


class Months(NamedTuple):
    deaths: tuple


@pytest.mark.parametrize("export", [str, tl.rules, *PICTURES])
def test_long_tuples_are_no_wall_of_numbers(export):
    long = tuple(np.linspace(1, 2, 300).tolist())
    tree = stump(*[(long, Months(long))] * 2, (Months(long), ()))
    text = shown(export, tree)
    assert "… 295 more" in text
    assert ("1.99" in text, "1.997" in tl.to_text(tree)) == (False, True)


def test_a_description_must_be_one():
    class Odd:
        def describe_in(self, tree):
            return {"a": 1}

    with pytest.raises(TypeError, match=r"Odd\.describe_in must return a Description"):
        str(stump(*[(1.0, Odd())] * 3))


@pytest.mark.parametrize("kind", kinds())
def test_stored_files_of_version_3_still_load(kind):
    text = (STORED / f"{kind}.json").read_text()
    assert (tl.from_json(text), tl.to_json(kinds()[kind])) == (kinds()[kind], text)


def test_forests_store_shared_terms_once_and_survival_scores():
    slopes = tl.Forest([kinds()["slopes"]] * 3)
    text = tl.to_json(slopes)
    assert text.count('"term"') == 2
    assert tl.from_json(text) == slopes
    scores = tl.SurvivalScores(6, 6.0, 4.0, 0.75)
    assert tl.from_json(tl.to_json(tl.Forest([kinds()["curves"]], scores))).out_of_bag == scores


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("curves", "0.0123", "1.5", "its p-value is 1.5"),
        ("curves", "[1, 2, 4]", "[1, -2, 4]", "node 1: expected plain numbers from 0 up"),
        ("curves", "[1, 2, 4]", "[1, 2]", "node 1: .* of one length"),
        ("curves", '"curve": {"times": [1, 2', '"dict": [], "c": {"times": [1, 2', "one key"),
        ("effects", '"standard_error": 0.5', '"standard_error": -1', "node 0: .* not a value"),
        ("effects", '"effect": 3.0', '"effect": "3"', "node 1: .* not a value"),
        ("slopes", '"shared": 0', '"shared": 1', "not a value"),
        ("slopes", '"level": "p"', '"level": "z"', "no level of"),
        ("slopes", '"logistic"', '"identity"', "cannot answer for 2 classes"),
        ("slopes", '"tally": [1.0, 2.0], "risk": 0.0, "split"', '"risk": 0, "split"', "lacks"),
    ],
)
def test_a_damaged_kind_is_refused(kind, old, new, message):
    text = tl.to_json(kinds()[kind])
    assert old in text
    json.loads(text := text.replace(old, new))
    with pytest.raises(tl.DataError, match=message):
        tl.from_json(text)


def test_every_kind_loads_and_prints_without_numba():
    code = (
        "import sys, treelib_fp as tl\n"
        "for path in sys.argv[1:]: str(tl.from_json(open(path).read()))\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, *STORED.iterdir()], text=True)
    assert not {"numba", "scipy", "matplotlib", "pandas"} & set(modules.split())
