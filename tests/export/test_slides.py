"""A class of interest, a record's path and given rows, in text and in every picture."""

import os
import re
import shutil
import subprocess
import warnings
from datetime import date, timedelta
from html import unescape
from math import inf

import numpy as np
import pytest
from matplotlib import colors, pyplot

import treelib_fp as tl
from tests.export import made
from tests.export.test_pictures import Page, awkward, words
from treelib_fp.export.cards import Picture
from treelib_fp.export.style import ACCENT
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.text import Outline
from treelib_fp.tree.wording import literal

PICTURES = tl.plot, tl.to_dot, tl.to_html
PENGUINS = tl.datasets.penguins()


@pytest.fixture(autouse=True)
def _closed_figures():
    yield
    pyplot.close("all")


def cards(tree, positive=None, path=(), **overlay):
    return Picture(Outline.of(tree, path, None, positive), overlay, named=True).cards


def shown(export, tree, **options):
    result = export(tree, **options)
    return "\n".join(words(result)) if export is tl.plot else unescape(str(result))


def loans(*counts):
    """A leaf for each pair of counts of bad and good loans."""
    classes = "bad", "good"
    sides = [made.leaf(*pair, classes=classes) for pair in counts]
    levels = tuple("pqrs"[: len(sides)])
    root = made.branch(tl.Multiway("x", levels), *sides, classes=classes)
    return made.tree_of(root, Feature("x", "category", levels), classes=classes)


@pytest.mark.parametrize("export", [tl.to_text, tl.rules, *PICTURES])
def test_the_class_of_interest_has_its_rate_everywhere_and_must_exist(export):
    tree = loans((20, 980), (19, 81), (0, 100))
    text = shown(export, tree, positive="bad")
    assert all(f"bad {rate}%" in text for rate in ("2.0", "19.0", "0.0"))
    assert "good 9" not in text
    with pytest.raises(tl.DataError, match="'Bad', but the classes are 'bad', 'good'"):
        export(tree, positive="Bad")
    with pytest.raises(tl.DataError, match="no classes"):
        export(made.made(3), positive="bad")
    with pytest.raises(TypeError, match=r"forest\.trees"):
        export(tl.Forest([tree]))


def test_false_can_be_the_class_of_interest():
    tree = tl.grow({"x": [1, 2, 3, 4]}, [False, True, True, True], tl.cart())
    assert tl.to_text(tree, positive=False).startswith("all rows  [n=4, False 25.0%]")
    assert [rule.rate for rule in tl.rules(tree, positive=False)] == [1, 0]


def test_a_rate_is_that_of_segments_whatever_the_class_weights():
    config = tl.cart(max_leaves=4, statistic=tl.class_counts(weights="balanced"))
    tree = tl.grow(PENGUINS, "species", config)
    rates = [row.rate for row in tl.segments(tree, PENGUINS, "species", positive="Chinstrap")]
    assert [rule.rate for rule in tl.rules(tree, positive="Chinstrap")] == pytest.approx(rates)
    for export in tl.to_text, *PICTURES:
        text = shown(export, tree, positive="Chinstrap")
        assert ("Chinstrap 19.8%" in text, "adjusted to" in text) == (True, True)


def test_rules_fill_a_data_frame():
    assert tl.rules(loans((1, 3), (3, 1)), positive="bad").to_dicts()[0] == {
        **{"leaf": 0, "rule": "x = p", "value": "good", "observations": 4, "weight": 4},
        **{"support": 0.5, "confidence": 0.75, "rate": 0.25},
    }


def test_shades_tell_low_rates_apart_though_a_sliver_has_the_highest():
    tree = loans((20, 980), (8, 92), (19, 81), (2, 0))
    light = [np.mean(colors.to_rgb(card.fill)) for card in cards(tree, "bad")[1:]]
    assert light[0] - 0.1 > light[1] > light[2] + 0.1
    for export in PICTURES:
        text = shown(export, tree, positive="bad")
        assert "rate of y = bad:" in text
        assert "≥ 19%" in text


def test_every_box_has_one_percentage_and_it_means_the_same():
    two = loans((1, 9), (6, 4))
    assert re.findall(r"\w+ [\d.]+%", tl.to_dot(two)) == [f"nbad {x}.0%" for x in (35, 10, 60)]
    for target, preset in ("species", tl.cart), ("body_mass_g", tl.cart_regression):
        rows = [row for row in PENGUINS if row[target]]
        tree = tl.grow(rows, target, preset(max_leaves=6, prune=tl.shrink(5)))
        picture = Picture(Outline.of(tree), {}, named=False)
        for card in picture.cards:
            (share,) = re.findall(r"([\d.]+)%", str(picture.box(card)))
            expected = 100 * card.entry.summary.node.weight / tree.root.weight
            assert float(share) == pytest.approx(expected, abs=0.5)


def test_leaves_are_numbered_as_apply_does_in_any_part_of_the_tree():
    tree = tl.grow(PENGUINS, "species", tl.cart(max_leaves=7))
    sizes = np.bincount(tl.apply(tree, PENGUINS))
    expected = {(f"leaf {leaf}", f"n={size}") for leaf, size in enumerate(sizes)}
    parts = [card for child in (0, 1) for card in cards(tree, path=(child,)) if card.number]
    assert {(card.number, card.entry.summary.size) for card in parts} == expected
    assert all("leaf 6" in shown(export, tree, path=(1,)) for export in PICTURES)
    assert not any(card.number for card in cards(tree.root))


@pytest.mark.parametrize("seed", range(8))
def test_any_tree_shows_where_a_record_and_given_rows_go(seed):
    tree, rows = made.made(seed, sharing=True, depth=3), made.probes(12, seed)
    target = [tree.classes[i % 2] if tree.classes else i / 2 for i in range(12)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tl.DataWarning)
        given = cards(tree, data=rows, target=target)
    reaches = np.array([[card.reach for card in cards(tree, record=row)] for row in rows])
    shares = [[rule.share(row) for rule in tl.rules(tree)] for row in rows]
    assert reaches[:, [bool(card.number) for card in given]] == pytest.approx(np.array(shares))
    for card, rows_here in zip(given, reaches.sum(axis=0), strict=True):
        assert float(card.given.rpartition("n=")[2]) == pytest.approx(rows_here, rel=1e-3)
        assert bool(card.chart) == bool(card.question and rows_here)
        for _, *edges in card.chart.bars if card.chart else ():
            assert all(0 <= edge <= 1 + 1e-9 for edge in edges)


def test_a_path_says_why_it_turns():
    record = {**PENGUINS[0], "flipper_length_mm": None}
    for config, why in [
        (tl.c45(max_depth=1), "it is missing: 38% goes here"),
        (tl.cart(max_depth=1, missing=tl.surrogates()), "it is missing, by surrogate bill_depth"),
    ]:
        tree = tl.grow(PENGUINS, "species", config)
        assert any(card.turn.startswith(why) for card in cards(tree, record=record))
    stump = made.stump(Feature("x"), tl.Threshold("x", 1.0))
    assert cards(stump, record={"x": None})[0].turn == "stops here, as x is missing"
    assert tl.to_dot(stump, record={"x": 3}).count(f'color="{ACCENT}", penwidth') == 3
    assert "goes elsewhere" in tl.to_html(stump, path=(0,), record={"x": 3})


def test_given_rows_have_figures_of_their_own():
    rows = {"x": list("ppqq"), "y": ["bad", "good", "bad", "bad"], "w": [1, 3, 1, 1]}
    tree = loans((1, 9), (6, 4), (1, 1))
    assert [x.given for x in cards(tree, data=rows, target="y", weights="w", counts=True)] == [
        *("data: bad 50.0%, n=6", "data: bad 25.0%, n=4", "data: bad 100.0%, n=2", "data: n=0")
    ]
    assert all("data: n=4" in shown(export, tree, data=rows) for export in PICTURES)
    tree = tl.grow({"x": [1, 2]}, [0.0, 1.0], tl.cart_regression())
    given = cards(tree, data={"x": [0, 1, 5]}, target=[1.0, 2.0, 7.0])
    assert given[1].given == "data: mean 1.5, n=2"


@pytest.mark.filterwarnings("ignore:this data probably has mistakes")
@pytest.mark.parametrize(
    "values",
    [
        [*np.linspace(-1, 1, 200) ** 3, inf, 1e300],
        [*range(30), *range(10)],
        [2**60 + step for step in range(40)],
        [date(2024, 1, 1) + timedelta(day**2) for day in range(40)],
        list("aaabbcdefg"),
    ],
)
def test_a_chart_has_the_rows_of_each_child_on_its_side_of_the_cut(values):
    labels = [value > sorted(values)[len(values) // 3] for value in values]
    tree = tl.grow({"x": values}, labels, tl.cart(max_depth=1))
    chart = cards(tree, data={"x": values}, target=labels)[0].chart
    (cut,) = chart.cuts
    left = sum(bar.high - bar.low for bar in chart.bars if bar.right <= cut + 1e-9)
    right = sum(bar.high - bar.low for bar in chart.bars if bar.left >= cut - 1e-9)
    first, second = tree.root.children
    assert left / right == pytest.approx(first.weight / second.weight)
    if isinstance(split := tree.root.split, tl.Threshold):
        assert chart.labels[0] == (cut, literal(split.value))


def test_options_that_cannot_apply_are_refused():
    tree = loans((1, 9), (6, 4))
    with pytest.raises(TypeError, match="target= describes data="):
        tl.to_dot(tree, target="y")
    with pytest.raises(TypeError, match="unexpected keyword argument 'postive'"):
        tl.to_html(tree, postive="bad")
    with pytest.raises(TypeError, match="Pass its tree, and path="):
        tl.plot(tree.root, record={"x": "p"})


@pytest.mark.parametrize("tree", [made.bushy(16), made.chain(15)])
def test_sixteen_leaves_are_legible_on_a_slide(tree):
    slide = pyplot.figure(figsize=(13.33, 7.5)).add_axes((0, 0, 1, 1))
    tl.plot(tree, positive="a", horizontal=True, ax=slide)
    assert min(text.get_fontsize() for text in slide.texts) > 9
    places = {text.get_text(): text.get_position() for text in slide.texts}
    across, down = zip(*(places[f"leaf {leaf}"] for leaf in range(16)), strict=True)
    assert (len(set(across)), sorted(down)) == (1, list(down))
    assert places["y"][0] < across[0]


def test_text_stays_text_in_a_record_and_in_charts():
    tree, name = awkward(), made.AWKWARD[0]
    overlay = {"data": {name: made.AWKWARD}, "target": made.AWKWARD, "record": {name: "<script>"}}
    html = tl.to_html(tree, positive="</b>", **overlay)
    assert (Page(html).open, "<script" in html) == ([], False)
    assert "is <script>" in unescape(html)


_READER = """<script>
const list = document.querySelector("summary .tl-levels");
const branch = list.parentNode.closest("details");
const state = () => [list.innerText.includes("v49"), branch.open];
const before = state();
list.querySelector("summary").click();
const lefts = [...document.querySelectorAll(".tl-bar")].map(x => x.getBoundingClientRect().left);
const tree = document.querySelector(".tl-tree");
document.title = [before, state(), new Set(lefts).size, tree.scrollWidth <= tree.clientWidth];
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_a_long_list_of_levels_opens_and_columns_line_up(tmp_path):
    levels = tuple(f"v{i}" for i in range(100))
    inner = made.branch(tl.Subset("x", levels[:9]), made.leaf(1, 0), made.leaf(0, 1))
    root = made.branch(tl.Subset("x", levels[:50]), inner, made.leaf(1, 1))
    tree = made.tree_of(root, Feature("x", "category", levels))
    html = tl.to_html(tree, positive="a", data={"x": levels}, record={"x": "v3"})
    (page := tmp_path / "tree.html").write_text(f"<!doctype html>{html}{_READER}")
    quiet = "gpu", "background-networking", "component-update", "sync"
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{x}" for x in quiet)]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1200,800", "--dump-dom"]
    result = subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=120)
    assert b"<title>false,true,true,true,1,true</title>" in result.stdout
