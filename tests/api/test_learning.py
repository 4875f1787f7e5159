import pickle
from datetime import date

import pandas as pd
import pytest

import treelib_fp as tl

DAYS, PENGUINS = tl.datasets.play_tennis(), tl.datasets.penguins()


def sizes(*args, **keywords):
    return {child: len(part) for child, part in tl.partition(*args, **keywords).items()}


def test_the_tally_of_a_part_says_which_class_is_which():
    overcast = tl.tally(tl.partition(DAYS, "outlook")["overcast"], "play")
    assert repr(overcast) == "ClassCounts({'yes': 4})"
    assert (overcast["yes"], overcast[0], overcast.classes) == (4, 4, ("yes",))
    assert tl.entropy(overcast) == 0
    assert overcast != tl.tally({"play": ["no"] * 4}, "play")
    assert pickle.loads(pickle.dumps(overcast)) == overcast


def test_tallies_of_parts_add_up_by_class():
    parts = [tl.tally(part, "play") for part in tl.partition(DAYS, "outlook").values()]
    whole = tl.tally(DAYS, "play")
    assert (parts[0] + parts[1] + parts[2]).to_dict() == whole.to_dict() == {"no": 5, "yes": 9}
    assert (whole - parts[0]).to_dict() == {"no": 5, "yes": 5}
    assert (whole / whole.sum()).tolist() == [5 / 14, 9 / 14]


@pytest.mark.parametrize("data", [PENGUINS, pd.DataFrame(PENGUINS), tl.prepare(PENGUINS)], ids=type)
def test_a_split_parts_the_records_in_order_and_sets_apart_what_it_cannot_place(data):
    parts = tl.partition(data, tl.Threshold("body_mass_g", 4000))
    masses = {child: [each["body_mass_g"] for each in part] for child, part in parts.items()}
    known = [each["body_mass_g"] for each in PENGUINS if each["body_mass_g"]]
    light, heavy = [x for x in known if x <= 4000], [x for x in known if x > 4000]
    assert masses == {0: light, 1: heavy, None: [None, None]}


def test_the_parts_of_a_trees_splits_are_its_nodes():
    tree, rows = tl.grow(DAYS, "play", tl.cart()), {(): DAYS}
    for path, node in tl.walk(tree):
        assert len(rows[path]) == node.weight
        if node.children:
            rows |= {(*path, i): part for i, part in tl.partition(rows[path], node.split).items()}


@pytest.mark.filterwarnings("error")
def test_a_split_reads_its_column_as_grow_does():
    assert sizes({"d": ["2024-01-01", "2025-01-01"]}, tl.Threshold("d", date(2024, 5, 1))) == {
        0: 1,
        1: 1,
    }
    rows = {"size": ["S", "L", "M", "?", "S"], "w": [1, 1, 1, 1, 0]}
    keywords = {"ordered": {"size": [*"SML"]}, "na": ["?"], "weights": "w"}
    assert sizes(rows, tl.Threshold("size", "M"), **keywords) == {0: 2, 1: 1, None: 1}
    assert sizes({"id": range(50)}, tl.Threshold("id", 3)) == {0: 4, 1: 46}
    assert sizes(PENGUINS[3:4], tl.Subset("sex", ["male"])) == {0: 0, 1: 0, None: 1}
    assert sizes([], tl.IsMissing("x")) == {0: 0, 1: 0}


def test_a_split_that_does_not_suit_its_column_is_refused():
    with pytest.raises(tl.DataError, match="does not suit the data: it cuts 'sex'"):
        tl.partition(PENGUINS, tl.Threshold("sex", 3))
