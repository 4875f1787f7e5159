import enum
import pickle
from datetime import date

import numpy as np
import pytest
from attrs import evolve, frozen

import treelib_fp as tl
from tests.inference.made import LAYOUT, answer_of, any_records, any_tree, ends_of, mean_of
from treelib_fp import kernels
from treelib_fp.inference import landings
from treelib_fp.inference.predictor import predictor_of
from treelib_fp.table.read import read_input
from treelib_fp.tree.values import typed, vote

HALVES = tl.Fallback((0.25, 0.75), (0.25, 0.75))
ROWS = {"x": [0, 1, None], "big": [10, 20, 40]}


def stump(left, right, classes=(), fallback=HALVES):
    leaves = tl.Leaf(left, 1.0, 0.0, (1.0, 0.0)), tl.Leaf(right, 3.0, 0.0, (0.0, 3.0))
    root = tl.Branch(tl.Threshold("x", 0.5), leaves, fallback, right, 4.0, 0.375, (1.0, 3.0))
    return tl.Tree(root, LAYOUT, classes)


@pytest.mark.parametrize("seed", range(60))
def test_a_batch_and_single_records_follow_the_routing(seed):
    tree, records = any_tree(seed, joint=seed < 30), any_records(seed)
    with kernels.compiled(seed % 3 == 0):
        predicted = tl.predict(tree, records).tolist()
    assert predicted == pytest.approx([answer_of(tree, record) for record in records])
    assert predicted == [tl.predict_one(tree, record) for record in records]
    assert predicted[:8] == [tl.predict(tree, [record]).item() for record in records[:8]]


@pytest.mark.parametrize("seed", range(0, 40, 2))
def test_probabilities_are_the_mean_of_the_nodes_reached(seed):
    tree, records = any_tree(seed), any_records(seed)
    shares = tl.predict_proba(tree, records)
    assert np.allclose(shares, [mean_of(tree, record) for record in records])
    assert [tl.predict_proba_one(tree, record) for record in records] == [
        dict(zip(tree.classes, row, strict=True)) for row in shares
    ]


@pytest.mark.parametrize("seed", range(30))
def test_apply_gives_the_leaf_with_the_largest_share(seed):
    tree, records = any_tree(seed), any_records(seed)
    paths = [path for path, node in tl.walk(tree) if not node.children]

    def leaf_of(record):
        ends = [(path, share) for path, node, share in ends_of(tree, record) if not node.children]
        return paths.index(ends[vote(np.array([s for _, s in ends]))][0]) if ends else -1

    assert tl.apply(tree, records).tolist() == list(map(leaf_of, records))


@pytest.mark.parametrize("seed", range(10))
def test_landings_list_every_fraction_of_every_row(seed):
    tree, records = any_tree(seed), any_records(seed)
    paths = sorted((path for path, _ in tl.walk(tree)), key=lambda path: (len(path), path))
    rows = read_input(records, tree.layout, tree.features).rows.take(slice(None, None, -2))
    assert sorted(zip(*predictor_of(tree).landings(rows), strict=True)) == [
        (row, *landing)
        for row, record in enumerate(records[::-2])
        for landing in sorted((paths.index(path), x) for path, _, x in ends_of(tree, record))
    ]


def test_the_memory_budget_changes_no_bit(monkeypatch):
    trees, records = [any_tree(seed, joint=seed < 4) for seed in (1, 3, 5, 7)], any_records(0)
    expected = [tl.predict(tree, records).tolist() for tree in trees]
    monkeypatch.setattr(landings, "_ROOM", 3)
    assert [tl.predict(tree, records).tolist() for tree in trees] == expected


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


@pytest.mark.parametrize(
    ("classes", "kind"),
    [
        ((False, True), "b"),
        ((1, 2), "i"),
        ((1.0, 2.5), "f"),
        ((1, 2.5), "O"),
        ((1, 2**70), "O"),
        (("a", "bc"), "O"),
        (((1.0, 2.0), (3.0, 4.0)), "O"),
        (tuple(Side), "O"),
        ((date(2020, 1, 1), date(2021, 1, 1)), "O"),
    ],
)
def test_labels_come_back_as_they_went_in(classes, kind):
    tree = stump(*classes, classes)
    predicted = tl.predict(tree, ROWS)
    assert predicted.dtype.kind == kind
    assert typed(tuple(predicted.tolist())) == typed((*classes, classes[1]))
    assert typed(tl.predict_one(tree, {"x": None})) == typed(classes[1])


def test_several_targets_give_a_column_each():
    tree = stump((0.0, 8.0), (4.0, 0.0))
    assert tl.predict(tree, ROWS).tolist() == [[0, 8], [4, 0], [3, 2]]
    assert tl.predict_one(tree, {"x": None}) == (3.0, 2.0)


@frozen
class Plan:
    name: str


@frozen
class Line:
    slope: float
    features = ("big",)

    def predict(self, rows):
        return self.slope * rows["big"]


def test_values_that_cannot_be_averaged_go_by_the_largest_share():
    tree = stump(Plan("wait"), Plan("call"))
    assert tl.predict(tree, ROWS).tolist() == [Plan("wait"), Plan("call"), Plan("call")]
    assert tl.predict_one(tree, {"x": None}) == Plan("call")


def test_models_predict_their_own_rows():
    assert tl.predict(stump(Line(1.0), Line(2.0)), ROWS).tolist() == [10, 40, 70]
    assert tl.predict(stump(4.0, Line(2.0)), ROWS).tolist() == [4, 40, 61]
    assert tl.predict_one(stump(Line(1.0), Line(2.0)), {"x": None, "big": 40}) == 70


def test_a_model_may_read_a_column_that_is_no_feature():
    layout = evolve(LAYOUT, features=LAYOUT.features[:1])
    tree = evolve(stump(Line(1.0), Line(2.0)), layout=layout)
    assert tl.evaluate(tree, ROWS, [10, 40, 70]).rmse == 0


def test_a_faulty_model_is_a_part_error():
    with pytest.raises(tl.PartError, match="Line"):
        tl.predict(stump(Line("steep"), Line(2.0)), ROWS)


def test_a_lone_leaf_reads_no_feature():
    tree = tl.Tree(tl.Leaf("a", 2.0, 0.0, (2.0,)), LAYOUT, ("a",))
    assert tl.predict(tree, {"other": [1, 2]}).tolist() == ["a", "a"]
    assert tl.predict_one(tree, {}) == "a"
    assert tl.apply(tree, ROWS).tolist() == [0, 0, 0]


def test_no_rows_give_no_predictions():
    tree = any_tree(0)
    assert tl.predict(tree, []).shape == tl.apply(tree, []).shape == (0,)
    assert tl.predict_proba(tree, []).shape == (0, 3)


def test_results_and_caches_leave_the_tree_as_it_was():
    tree = stump("a", "b", ("a", "b"))
    stored = pickle.dumps(tree)
    tl.predict_proba(tree, ROWS).fill(7)
    assert tl.predict_proba(tree, ROWS).max() == 1
    assert pickle.dumps(tree) == stored


def test_depth_is_no_limit():
    node = tl.Leaf(5000.0, 1.0, 0.0, ())
    for x in range(4999, -1, -1):
        children = tl.Leaf(float(x), 1.0, 0.0, ()), node
        shares = 1 / (node.weight + 1), node.weight / (node.weight + 1)
        node = tl.Branch(
            tl.Threshold("x", x), children, tl.Fallback(shares), 0.0, node.weight + 1, 0.0, ()
        )
    tree, rows = evolve(stump(0.0, 0.0), root=node), {"x": [0, 5000, None]}
    assert tl.predict(tree, rows) == pytest.approx([0, 5000, 2500])
    assert tl.predict_one(tree, {"x": None}) == pytest.approx(2500)
    assert tl.shap_values(tree, rows)[:, 0] == pytest.approx([-2500, 2500, 0], abs=1e-6)
    assert len(tl.explain(tree, {"x": 5000}).steps) == 5001


def test_misuse_is_named():
    with pytest.raises(TypeError, match="no class probabilities"):
        tl.predict_proba(stump(0.0, 1.0), ROWS)
    with pytest.raises(TypeError, match="first argument"):
        tl.predict(ROWS, stump(0.0, 1.0))
    with pytest.raises(ValueError, match="threads"):
        tl.predict(stump(0.0, 1.0), ROWS, threads=0)
    with pytest.raises(tl.DataError, match="'x'"):
        tl.predict_one(stump(0.0, 1.0), {"big": 1})


@frozen
class Forecast:
    name: str

    def predict(self, rows):
        raise AssertionError


def test_a_value_is_a_model_only_if_it_has_features_and_is_no_class():
    sun, rain = Forecast("sun"), Forecast("rain")
    assert tl.predict(stump(sun, rain), ROWS).tolist() == [sun, rain, rain]
    lines = Line(1.0), Line(2.0)
    assert tl.predict(stump(*lines, lines), ROWS).tolist() == [*lines, lines[1]]


def test_a_faulty_route_is_a_part_error_for_one_record_too():
    @frozen
    class Astray:
        conditions = tl.Described(["x"], "no"), tl.Described(["x"], "yes")

        def route(self, rows):
            return np.full(len(rows["x"]), 2)

    tree = stump(0.0, 1.0)
    with pytest.raises(tl.PartError, match="from 0 to 1"):
        tl.predict_one(evolve(tree, root=evolve(tree.root, split=Astray())), {"x": 1})


@pytest.mark.parametrize("threads", [1, 2])
def test_many_shared_rows_get_what_each_gets_alone(threads, monkeypatch):
    monkeypatch.setattr(landings, "_BLOCK", 150)
    monkeypatch.setattr(landings, "_ROOM", 100)
    random = np.random.default_rng(0)
    x, y = random.normal(size=(400, 4)), random.normal(size=400)
    x[random.random(x.shape) < 0.3] = np.nan
    tree = tl.grow(x, y, tl.cart_regression(max_depth=6, missing=tl.fractions))
    with kernels.compiled(threads == 2):
        assert tl.predict(tree, x, threads=threads).tolist() == [tl.predict_one(tree, r) for r in x]


@pytest.mark.parametrize("tally", [{1.0, 2.0}, frozenset([1, 2]), {0: 1.0, 1: 2.0}, b"ab"])
def test_a_tally_that_is_no_sequence_of_weights_gives_no_probabilities(tally):
    layout = tl.Layout((tl.Feature("x"),), ("x",))
    tree = tl.Tree(tl.Leaf("a", 3.0, 0.0, tally), layout, ("a", "b"))
    assert tl.predict(tree, {"x": [1]}).tolist() == ["a"]
    for model in tree, tl.Forest([tree]):
        with pytest.raises(TypeError, match="has no class probabilities"):
            tl.predict_proba(model, {"x": [1]})


@frozen
class Verdict:
    word: str
    features = ("big",)

    def predict(self, rows):
        return np.where(rows["big"] > 15, self.word.upper(), self.word)


def test_models_that_answer_in_words_go_by_the_largest_share():
    tree = stump(Verdict("wait"), Verdict("call"))
    assert tl.predict(tree, ROWS).tolist() == ["wait", "CALL", "CALL"]
    assert tl.predict_one(tree, {"x": None, "big": 1}) == "call"
