import dataclasses
import json
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Flag, IntEnum
from fractions import Fraction
from ipaddress import IPv4Address
from math import inf, nan
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treelib_fp as tl
from tests.export import made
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


def again(tree):
    return tl.from_json(tl.to_json(tree), types=TYPES)


@pytest.mark.parametrize("seed", range(12))
def test_a_loaded_tree_equals_the_original(seed):
    text = tl.to_json(tree := made.made(seed, sharing=True))
    assert tl.from_json(text.encode("ascii"), types=TYPES) == tree
    assert json.loads(text, parse_constant=pytest.fail)["version"] == 2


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
        ('"version": 2', '"version": 3', "version is 3.*Upgrade"),
        ('"costs": null', '"costs": null, "costs": null', "repeated"),
        ('"costs": null', '"costs": null, "more": 1', r"\['more'\] is unknown"),
        ('"costs": null', '"costs": [[1]]', "each of 2 classes"),
        ('"number"', '"complex"', "unknown kind 'complex'"),
        ("[3, 4]", "[3, 0]", "node 2: its child 0"),
        ("[1, 2]", "[1, 3]", "node 0: its child 3"),
        ("[1, 2]", "[1]", "2 ways for 1 children"),
        ('"value": "b"', '"value": "c"', "'c' is not among the classes"),
        ('"value": 1.5', '"value": "big"', "'big' cannot cut"),
        ('"value": 1.5', '"value": NaN', "NaN is not JSON"),
        ('"feature": "x"', '"feature": "w"', "'w', which is not a feature"),
        ('"missing": [0.0, 1.0]', '"missing": [0.5, 1.0]', "add up to 1"),
        ('"weight": 3.0', '"weight": -3.0', "its weight is -3.0"),
        ('"tally": [2.0, 1.0]', '"tally": [2.0]', "a weight for each class"),
        ('"threshold"', '"cut"', "not a value of this format"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_the_reason(old, new, message):
    assert old in TEXT
    with pytest.raises(tl.DataError, match=message):
        tl.from_json(TEXT.replace(old, new))


@settings(max_examples=300)
@given(
    st.data(), st.sampled_from([None, True, -1, 1, 0.5, "a", [], [1], [[]], {}, {"float": "nan"}])
)
def test_any_damage_gives_a_data_error_or_a_tree_that_works(data, damage):
    sound = made.made(data.draw(st.integers(0, 7)), depth=1)
    document = json.loads(tl.to_json(sound))
    holder, key = document["nodes"], 0
    while holder[key] and isinstance(inner := holder[key], dict | list):
        keys = list(inner) if isinstance(inner, dict) else range(len(inner))
        holder, key = inner, data.draw(st.sampled_from(keys))
        if data.draw(st.booleans()):
            break
    holder[key] = damage
    try:
        tree = tl.from_json(json.dumps(document), types=TYPES)
    except tl.DataError:
        return
    assert len(tl.predict(tree, made.probes(5))) == 5
    assert str(tree)
