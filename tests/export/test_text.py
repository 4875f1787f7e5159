from typing import NamedTuple

import numpy as np
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from treelib_fp.parts.quantile import Median
from treelib_fp.parts.statistics import Events
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.wording import literal, percent


def grown(x, y, preset=tl.cart, **options):
    return tl.grow({"x": x, "y": list(y)}, "y", preset(), **options)


def ways(tree):
    return [line[3:].split(" → ")[0] for line in str(tree).splitlines()[1:]]


def test_every_node_has_its_weight_and_shares():
    assert str(tl.grow(tl.datasets.play_tennis(), "play", tl.id3())).splitlines() == [
        "play  [n=14, no 36%, yes 64%]",
        "├─ outlook = overcast → yes  [n=4, yes 100%]",
        "├─ outlook = rainy  [n=5, no 40%, yes 60%]",
        "│  ├─ windy = False → yes  [n=3, yes 100%]",
        "│  └─ windy = True → no  [n=2, no 100%]",
        "└─ outlook = sunny  [n=5, no 60%, yes 40%]",
        "   ├─ humidity = high → no  [n=3, no 100%]",
        "   └─ humidity = normal → yes  [n=2, yes 100%]",
    ]


def test_thresholds_print_in_full():
    assert ways(grown([0.0001, 0.0002], "ab")) == ["x <= 0.00015", "x > 0.00015"]
    assert ways(grown([1700000001, 1700000002], "ab"))[0] == "x <= 1700000001.5"


def test_missing_values_show_exactly_where_training_had_them():
    assert sorted(ways(grown([1, 2, None, None], "aabb"))) == ["x is missing", "x is present"]
    assert ways(grown([1, 2, 3, 4, None], "aabbb")) == ["x <= 2.5", "x > 2.5 or missing"]
    assert ways(grown([1, 2, 3, 4, 5], "aabbb")) == ["x <= 2.5", "x > 2.5"]
    assert ways(grown(["p", "q", None], "abc", tl.id3)) == ["x = p", "x = q", "x is missing"]


def test_means_keep_the_digits_that_tell_them_apart():
    tree = grown([1, 2, 3], [1e9, 1e9, 1e9 + 0.25], tl.cart_regression)
    assert str(tree).splitlines() == [
        "y  [n=3, mean 1000000000.08, sd 0.1179]",
        "├─ x <= 2.5 → 1000000000  [n=2, sd 0]",
        "└─ x > 2.5 → 1000000000.25  [n=1, sd 0]",
    ]


def test_a_node_is_one_line_and_distinct_levels_read_differently():
    assert len({literal(text) for text in [*made.AWKWARD, "a", " a", "'a'", "a\n", "a\\n"]}) == 19
    for seed in range(8):
        tree = made.made(seed)
        assert len(tl.to_text(tree).splitlines()) == len(list(tl.walk(tree)))


def test_print_shortens_and_to_text_does_not():
    levels = [f"v{i}" for i in range(100)]
    feature = Feature("x", "category", tuple(levels))
    tree = made.stump(feature, tl.Subset("x", levels[:50]))
    assert ways(tree)[0] == "x in {v0, v1, v2, v3, v4, … 45 more}"
    assert "v48, v49}" in tl.to_text(tree)
    wide = made.branch(tl.Multiway("x", levels), *[made.leaf(1, 0)] * 100)
    assert "… 88 more children" in str(made.tree_of(wide, feature))
    lines = str(made.chain(5000)).splitlines()
    assert len(lines) <= 65
    assert lines[-1] == "5001 leaves, depth 5000; to_text(tree) shows them all"


def test_users_values_and_tallies_and_empty_nodes_print():
    class Arms(NamedTuple):
        weight: float
        treated: float

    own = made.tree_of(tl.Leaf(made.Oblique((), 1), 3.0, 0.0, Arms(3.0, 2 / 3)), classes=())
    assert str(own) == "y → Oblique(weights=(), cut=1)  [n=3, treated 0.6667]"
    assert str(made.tree_of(made.leaf(0, 0))) == "y → a  [n=0]"
    moments = tl.Moments(2.0, 1.5, 0.25), tl.Moments(2.0, 7.0, 4.0)
    several = made.tree_of(tl.Leaf((1.5, 7.0), 2.0, 0.0, moments), classes=())
    assert str(several) == "y → (1.5, 7)  [n=2, sd (0.5, 2)]"


@pytest.mark.parametrize("export", [tl.to_text, tl.to_dot, tl.plot])
def test_bad_arguments_are_named(export):
    with pytest.raises(ValueError, match=r"max_depth .* got -1"):
        export(made.chain(1), max_depth=-1)
    with pytest.raises(TypeError, match="expected a Tree"):
        export([])
    with pytest.raises(IndexError, match=r"no node at \(0, 1\): the node at \(0,\) has 0"):
        export(made.chain(1), path=(0, 1))


@pytest.mark.parametrize(
    ("observations", "size"), [(134.0, "n=134, weight 322.9"), (None, "weight 322.9")]
)
def test_a_weight_is_not_printed_as_a_number_of_rows(observations, size):
    tree = made.tree_of(evolve(made.leaf(322.9, 0), observations=observations))
    assert str(tree) == f"y → a  [{size}, a 100%]"
    for shown in (tl.to_html(tree), tl.to_dot(tree), tl.rules(tree), tl.explain(tree, {"x": 1})):
        assert size in str(shown)
        assert "n=322" not in str(shown)


def test_weighted_shares_come_with_a_weight_even_where_it_equals_the_rows():
    config = tl.cart(statistic=tl.class_counts(weights="balanced"))
    assert str(tl.grow({"x": [1, 2, 3, 4]}, list("abbb"), config)).splitlines() == [
        "all rows  [n=4, weight 4, a 50%, b 50%]",
        "├─ x <= 1.5 → a  [n=1, weight 2, a 100%]",
        "└─ x > 1.5 → b  [n=3, weight 2, b 100%]",
    ]


def test_a_moved_answer_is_marked_beside_what_was_seen():
    tree = made.tree_of(evolve(made.leaf(44, 57), probabilities=(0.26, 0.74)))
    assert str(tree) == "y → b  [n=101, a 44%, b 56% (adjusted to 74%)]"
    assert r"a 43.6%\nadjusted to 26.0%" in tl.to_dot(tree)
    for shown in (tl.to_html(tree), tl.rules(tree), tl.explain(tree, {"x": 1})):
        assert "56%" in str(shown)
        assert "adjusted to 74%" in str(shown)
    hardly = made.tree_of(evolve(tree.root, probabilities=(0.438, 0.562)))
    assert str(hardly) == "y → b  [n=101, a 44%, b 56%]"


def test_a_leaf_that_monotone_bounds_clipped_shows_its_own_rate():
    chance = np.random.default_rng(0)
    x, z = chance.random((2, 600))
    y = np.where(chance.random(600) < 0.1 + 0.3 * (x > 0.5) + 0.5 * z * (x < 0.5), "bad", "good")
    config = tl.monotone(tl.cart(max_depth=4, min_leaf=10), {"x": -1})
    tree = tl.grow({"x": x, "z": z}, y, config)
    lines = [line for line in tl.to_text(tree).splitlines() if "→" in line]
    reached = tl.apply(tree, {"x": x, "z": z})
    for leaf, line in enumerate(lines):
        rate = np.mean(y[reached == leaf] == "bad")
        assert not rate or f"bad {percent(rate)}" in line
    assert any("adjusted to" in line for line in lines)


def test_a_leaf_is_marked_exactly_if_a_share_that_it_prints_is_not_its_probability():
    tree = tl.grow(tl.datasets.penguins(), "species", tl.cart(max_depth=4, prune=tl.shrink(2)))
    marks = ["adjusted" in line for line in tl.to_text(tree).splitlines() if "→" in line]
    assert marks == [
        any(
            x and percent(x / leaf.weight) != percent(p)
            for x, p in zip(leaf.tally, leaf.shares, strict=True)
        )
        for leaf in tl.leaves(tree)
    ]
    assert any(marks)


@pytest.mark.parametrize(
    ("tally", "seen"),
    [
        (tl.Moments(2.0, 8.0, 0.0), "mean 8, sd 0"),
        (Median(2.0, 8.0, 1.0), "median 8, deviation 1"),
        (Events(2.0, 4.0, 0.5, 0.0), "rate 8, events 4, exposure 0.5, deviance 0"),
    ],
)
def test_a_moved_number_is_marked(tally, seen):
    tree = made.tree_of(tl.Leaf(20 / 3, 2.0, 0.0, tally), classes=())
    assert str(tree) == f"y → 6.667  [n=2, adjusted from {seen}]"
    assert "8 (adjusted to 6.667)" in str(tl.explain(tree, {"x": 1}))
    assert "adjusted" not in str(evolve(tree, root=evolve(tree.root, value=8.0)))


def test_a_subtree_prints_as_it_does_in_its_tree():
    def bare(text):
        return [line.lstrip("│├└─ ") for line in text.splitlines()]

    tree = tl.grow(tl.datasets.penguins(), "species", tl.cart(max_depth=3))
    whole = bare(tl.to_text(tree))
    for start, (path, node) in enumerate(tl.walk(tree)):
        first, *rest = bare(tl.to_text(tree, path=path))
        assert first.endswith(whole[start].partition("  ")[2])
        assert rest == whole[start + 1 : start + len(list(tl.walk(node)))]
    assert tl.to_text(made.chain(3), path=(1, 1)).startswith("x > 0.5 and x > 1.5  [n=2")


def test_a_bare_node_names_its_classes_by_position():
    branch = tl.node_at(made.chain(2), (1,))
    assert str(branch).splitlines() == [
        "subtree  [n=2, class[0] 50%, class[1] 50%]",
        "├─ x <= 1.5 → b  [n=1, class[1] 100%]",
        "└─ x > 1.5 → a  [n=1, class[0] 100%]",
    ]
    assert tl.to_text(branch) == str(branch)
    tree = grown([1, 2], [1.5, 2.5], tl.cart_regression)
    assert tl.to_text(tree.root) == str(tree).replace("y", "subtree", 1)


def test_the_top_of_a_tree_is_shown_without_building_its_nodes(monkeypatch):
    x = np.arange(3000.0) / 7
    whole = tl.grow({"x": x}, np.sin(x / 50), tl.cart_regression())
    tree = evolve(whole, root=whole.flat)
    monkeypatch.setattr(tl.Branch, "__init__", pytest.fail)
    assert "3000 leaves" in str(tree)
    assert "3000 leaves" in tree._repr_html_()
    assert tl.to_dot(tree, max_depth=2).count("->") <= 6


def test_print_shortens_a_long_level_and_to_text_does_not():
    tree = tl.grow({"note": ["a" * 500, "b" * 500]}, ["x", "y"], tl.cart())
    assert f"note = {'a' * 79}…" in str(tree)
    assert "a" * 500 in tl.to_text(tree)
