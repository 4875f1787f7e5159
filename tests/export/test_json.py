import dataclasses
import gc
import json
import pickle
import random
import re
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Flag, IntEnum
from fractions import Fraction
from functools import cache, partial
from ipaddress import IPv4Address
from math import inf, nan
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import treelib_fp as tl
from tests.export import made
from tests.export.databases import DIALECTS
from treelib_fp.parts.statistics import Events
from treelib_fp.tree.layout import Feature

STORED = Path(__file__).parent / "version_1"


class Rank(IntEnum):
    LOW = 1


class Access(Flag):
    READ = 1
    WRITE = 2


class Arms(NamedTuple):
    weight: float
    treated: float


@dataclasses.dataclass(frozen=True)
class Line:
    slopes: list
    notes: dict


TYPES = [Rank, Access, Arms, Line, IPv4Address, made.Colour, made.Listed, made.Oblique]
VALUES = (
    *(*made.AWKWARD, "\ud800", False, 7, 8.0, 2**70, -inf, 5e-324, None, (1, ("a", True))),
    *(Decimal("1.50"), Fraction(1, 3), b"\0\xff", UUID(int=5), frozenset({1, "a"})),
    *(date(1, 1, 1), time(1, 2, 3, 4), datetime(2024, 1, 1), timedelta(-1, 2, 3)),
    datetime(2024, 1, 2, tzinfo=UTC),
    datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    *(made.Colour.RED, Rank.LOW, Access.READ | Access.WRITE, IPv4Address("192.0.2.1")),
    *(np.float32(0.15), np.int8(9), np.str_("np"), np.datetime64("2020-01-05")),
    *(pd.Interval(0.5, inf), pd.Period("2024Q1"), pd.Timedelta(5, "ns")),
    pd.Interval(*pd.date_range("2024-01-01", periods=2, tz="Europe/Paris")),
)


def every_type():
    """A tree that uses every tag of the format."""
    own = tl.Leaf(Line([1.0], {"a": 2}), 1.0, 0.0, Arms(1.0, 0.5))
    several = tl.Leaf((1.0, 2.0), 0.0, 0.0, (tl.Moments(0.0, 1.0, inf),) * 2, inf)
    ways = tl.Range("x", 1, 2), tl.OneOf("x", (3,)), tl.NoneOf("x"), tl.Absent("x")
    node = own
    for split in [
        *(made.Oblique((1.0, 2.0), 3.0), made.Listed(ways), tl.IsMissing("x")),
        *(made.Listed((tl.Described(("x",), "odd"),)), tl.Threshold("x", -inf)),
        *(tl.Subset((1, 2), VALUES[:2], VALUES[2:3]), tl.Multiway((1, 2), VALUES[:2])),
    ]:
        children = [node, *[several] * (len(split.conditions) - 1)]
        node = tl.Branch(split, children, tl.Fallback(), *own.figures)
    features = Feature("x"), Feature("z"), Feature((1, 2), "category", VALUES)
    return made.tree_of(node, *features, classes=())


def current(text):
    return re.sub(r'"version": \d', '"version": 3', text)


def again(tree):
    return tl.from_json(tl.to_json(tree), types=TYPES)


@pytest.mark.parametrize("seed", range(12))
def test_a_loaded_tree_equals_the_original(seed):
    text = tl.to_json(tree := made.made(seed, sharing=True))
    assert tl.from_json(text.encode("ascii"), types=TYPES) == tree
    assert json.loads(text, parse_constant=pytest.fail)["version"] == 3


def test_labels_and_levels_keep_their_types():
    assert again(every_type()) == every_type()
    for label in VALUES:
        tree = made.tree_of(tl.Leaf(label, 1.0, 0.0, (1.0,)), classes=[label])
        assert again(tree) == tree


def test_a_classifier_may_answer_with_something_else_than_a_class():
    tree = made.tree_of(tl.Leaf("refer", 2.0, 0.5, (1.0, 1.0)))
    assert again(tree) == tree
    assert tl.rules(tree)[0].confidence is None


def test_spellings_of_missing_and_arrays_survive():
    na = again(made.tree_of(made.leaf(1, 0), na=(pd.NA, pd.NaT, nan))).layout.na
    assert list(map(repr, na)) == ["<NA>", "NaT", "nan"]
    line = Line([np.array([[1.5, inf]])], {})
    [array] = again(made.tree_of(tl.Leaf(line, 1.0, 0.0, ()), classes=())).root.value.slopes
    assert array.tolist() == [[1.5, inf]]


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


def version_2():
    """Trees with all that version 2 added."""
    counted, unknown = (evolve(made.leaf(2.5, 4), observations=x) for x in (3.0, None))
    quantile = tl.Leaf(9.0, 4.0, 0.5, tl.Quantile(4.0, 9.0, 0.5), 2.0)
    layout = tl.Layout((Feature("x"),), ("x", "years", "y"), ("y",), auxiliary=("years",))
    stump = made.tree_of(made.branch(tl.Threshold("x", 1.5), made.leaf(2, 0), made.leaf(1, 3)))
    scores = tl.ClassScores(3, 3.0, 1.0, 2 / 3, 0.25, 1.0, stump.classes, ((2.0, 0.0), (0.0, 1.0)))
    flag = tl.Layout((Feature("x", booleans=True),), ("x",))
    return {
        "forest": tl.Forest([stump, made.tree_of(made.leaf(4, 2))], scores),
        "booleans": evolve(stump, layout=flag),
        "class_factors": evolve(stump, class_factors=(1.0, 0.5)),
        "observations": made.tree_of(made.branch(tl.Threshold("x", 1.5), counted, unknown)),
        "quantile": made.tree_of(quantile, classes=()),
        "auxiliary": tl.Tree(tl.Leaf(0.5, 2.0, 0.0, Events(2.0, 3.0, 6.0, 0.0)), layout),
    }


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


def test_a_stored_forest_predicts_and_keeps_its_scores():
    forest = tl.from_json((STORED.with_name("version_2") / "forest.json").read_text())
    assert tl.predict_proba(forest, {"x": [1, 2]})[:, 0] == pytest.approx([5 / 6, 11 / 24])
    assert forest.out_of_bag == version_2()["forest"].out_of_bag
    grown = tl.grow_forest({"x": range(9)}, [0.5, 2.0, 3.0] * 3, trees=3)
    assert (again(grown), again(grown).out_of_bag) == (grown, grown.out_of_bag)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x["trees"].clear(), "no trees"),
        (lambda x: x["trees"][1]["nodes"][0].pop("risk"), "tree 1: node 0: it lacks"),
        (lambda x: x["trees"][0].update(classes=[]), "tree 0: .* is unknown"),
        (lambda x: x.update(nodes=[]), "is unknown"),
        (lambda x: x["out_of_bag"]["confusion"].pop(), "out_of_bag: its confusion"),
    ],
)
def test_a_damaged_forest_says_where(change, message):
    change(document := json.loads(tl.to_json(version_2()["forest"])))
    with pytest.raises(tl.DataError, match=message):
        tl.from_json(json.dumps(document))


def test_nodes_may_come_in_any_order_after_their_parents():
    document = json.loads(tl.to_json(tree := made.bushy(4)))
    order = [0, 4, 1, 6, 3, 5, 2]
    document["nodes"] = [document["nodes"][at] for at in order]
    for node in document["nodes"][:3]:
        node["children"] = [order.index(child) for child in node["children"]]
    assert tl.from_json(json.dumps(document)) == tree


def test_loading_leaves_the_collector_alone(monkeypatch):
    for name in ("disable", "enable", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, pytest.fail)
    assert len(tl.from_json((STORED / "play.json").read_text()).flat) == 8


def test_users_types_load_only_when_passed_in():
    text = tl.to_json(made.tree_of(made.leaf(1, classes=[Rank.LOW]), classes=[Rank.LOW]))
    with pytest.raises(tl.DataError, match=r"types=\[Rank\]"):
        tl.from_json(text)
    with pytest.raises(TypeError, match="a list of classes"):
        tl.from_json(text, types=Rank)
    with pytest.raises(tl.DataError, match="cannot store <object"):
        tl.to_json(made.tree_of(tl.Leaf(object(), 1.0, 0.0, ()), classes=()))


def test_loading_needs_no_numba():
    code = "import sys, treelib_fp as tl; tl.from_json(sys.stdin.read()); print(*sys.modules)"
    text = (STORED / "play.json").read_text()
    modules = subprocess.check_output([sys.executable, "-c", code], input=text, text=True).split()
    assert not {"numba", "sqlglot", "matplotlib", "pandas"} & set(modules)


def test_depth_is_no_limit():
    assert again(tree := made.chain(5000)) == tree


TEXT = tl.to_json(made.chain(2))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TEXT[-40:], "", "truncated"),
        (TEXT, "tree.json", "the JSON text itself"),
        (TEXT, "[" * 10**5, "RecursionError"),
        ('"treelib_fp"', '"other"', 'lacks "format"'),
        ('"version": 3', '"version": 4', "version is 4.*Upgrade"),
        ('"costs": null', '"costs": null, "costs": null', "repeated"),
        ('"costs": null', '"costs": null, "more": 1', r"\['more'\] is unknown"),
        ('"costs": null', '"costs": [[1]]', "each of 2 classes"),
        ('"number"', '"complex"', "unknown kind 'complex'"),
        ("[3, 4]", "[3, 0]", "node 2: its child 0"),
        ("[3, 4]", "[3, 3]", "node 2: its child 3"),
        ("[1, 2]", "[1]", "no branch leads to node 2"),
        ('"value": "b"', '"value": "c"', "'c' is not among the classes"),
        ('"value": 1.5', '"value": "big"', "'big' cannot cut"),
        ('"value": 1.5', '"value": NaN', "NaN is not JSON"),
        ('"feature": "x"', '"feature": "w"', "'w', which is not a feature"),
        ('"missing": [0.0, 1.0]', '"missing": [0.5, 1.0]', "add up to 1"),
        ('"weight": 3.0', '"weight": -3.0', "its weight is -3.0"),
        ('"tally": [2.0, 1.0]', '"tally": [2.0]', "a weight for each class"),
        ('"risk": 0.0}', '"risk": 0.0, "observations": -1}', "-1.0 observations"),
        ('"threshold"', '"cut"', "not a value of this format"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_the_reason(old, new, message):
    assert old in TEXT
    with pytest.raises(tl.DataError, match=message):
        tl.from_json(TEXT.replace(old, new))


TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[-\d][-+.\de]*|true|false|null')
DAMAGE = (
    *("null", "true", "0", "0.0", "-1", "1", "2", "0.5", "-0.5", "1e308", "1e999", "5e-324"),
    *("9" * 400, '"a"', '""', "[]", "[1]", "[[]]", "{}", '{"list": []}', '{"date": "2024-01-01"}'),
    *('{"float": "nan"}', '{"float": "inf"}', '{"float": "-inf"}', '{"decimal": "sNaN"}'),
)


@cache
def sound_trees():
    birds = tl.datasets.penguins()[::6]
    grown = [
        ("species", tl.c45(max_depth=2)),
        ("sex", tl.cart(max_depth=1, missing=tl.surrogates(), prune=tl.shrink())),
        ("body_mass_g", tl.cart_regression(max_depth=1, prune=tl.shrink())),
        (["body_mass_g", "bill_depth_mm"], tl.cart_regression(max_depth=1)),
        ("body_mass_g", tl.cart(max_depth=1, statistic=tl.rates(), impurity=tl.poisson_deviance)),
    ]
    birds = [bird for bird in birds if bird["sex"]]
    rows = [*birds[::9], dict.fromkeys(birds[0])]
    return [
        *[(tl.to_json(tl.grow(birds, *each)), rows) for each in grown],
        *[(tl.to_json(made.made(i, depth=1, sharing=True)), made.probes(6)) for i in range(8)],
        *[(tl.to_json(tree), [{"x": 1}, {"x": None}]) for tree in version_2().values()],
        *[
            (path.read_text(), [{"x": 1, "<b>": "p"}, {"x": None, "<b>": None}])
            for path in sorted(STORED.with_name("version_3").iterdir())
        ],
    ]


def damaged(chance):
    """A stored tree with one token changed, and rows for it."""
    text, rows = chance.choice(sound_trees())
    tokens = [x for x in TOKEN.finditer(text) if text[x.end()] != ":"]
    nodes = [x for x in tokens if x.start() > text.index('"classes"')]
    token = chance.choice(chance.choice([tokens, nodes, nodes]))
    new = chance.choice([*DAMAGE, *[x[0] for x in chance.choices(tokens, k=10)]])
    return text[: token.start()] + new + text[token.end() :], rows


UNSUITED = re.compile("SHAP values |this tree has no class prob|only classes and numbers can")
"""How a call refuses a tree whose nodes do not all answer with probabilities, or with numbers."""


def use(tree, rows):
    """Make every public call. The library's own refusals count as working."""
    if isinstance(tree, tl.Forest):
        assert str(tree)
        return use(tree.trees[0], rows)
    calls = [str, repr, hash, tl.to_text, tl.to_html, tl.to_dot, tl.importances, tl.depth]
    calls += [lambda tree: str(tl.rules(tree)), again, pickle.dumps, tl.shap_base]
    calls += [partial(tl.to_sql, dialect=name, output="leaf") for name in DIALECTS]
    calls += [partial(tl.to_sql, dialect="duckdb")] * (type(tree.root.value) is not tuple)
    calls += [tl.cost_complexity(0.01), tl.pruning_path, tl.collapse]
    calls += [tl.shrink(), tl.merge_alike]
    for call in (tl.predict, tl.apply, tl.shap_values, *[tl.predict_proba] * bool(tree.classes)):
        calls.append(lambda tree, call=call: call(tree, rows))
    for call in (tl.predict_one, tl.explain, lambda tree, row: tl.rules(tree)[0](row)):
        calls.append(lambda tree, call=call: [str(call(tree, row)) for row in rows[-2:]])
    for call in calls:
        try:
            call(tree)
        except (tl.DataError, TypeError) as error:
            if isinstance(error, TypeError) and not UNSUITED.match(str(error)):
                raise
    return None


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_one_changed_token_gives_a_data_error_or_a_tree_that_works(seed):
    chance, loaded = random.Random(seed), 0
    for _ in range(200):
        text, rows = damaged(chance)
        try:
            tree = tl.from_json(text, types=TYPES)
        except tl.DataError:
            continue
        use(tree, rows)
        loaded += 1
    assert 10 < loaded < 100
