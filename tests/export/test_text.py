from typing import NamedTuple

import pytest

import treelib_fp as tl
from tests.export import made
from treelib_fp.tree.layout import Feature
from treelib_fp.tree.wording import literal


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
