"""The figures of Quinlan's play table and of Li Hang's loan table."""

import pandas as pd
import pytest

import treelib_fp as tl

DAYS = pd.DataFrame(tl.datasets.play_tennis()).rename(columns={"humidity": "humility"})
LOANS = [list(record.values()) for record in tl.datasets.loans()]
AGE, JOB, HOUSE, CREDIT = NAMES = ["年龄", "有工作", "有自己的房子", "信贷情况"]
ONE_AGAINST_THE_REST = tl.cart(split_categorical=tl.one_vs_rest)


def exactly(figure):
    return pytest.approx(figure, rel=1e-14)


def outline(tree):
    return [node.split if node.children else node.value for _, node in tl.walk(tree)]


def test_the_entropy_of_the_labels():
    assert tl.entropy(tl.tally(DAYS, "play")) == exactly(0.9402859586706309)


def test_the_rows_split_by_a_column():
    sizes = {outlook: len(days) for outlook, days in tl.partition(DAYS, "outlook").items()}
    assert sizes == {"overcast": 4, "rainy": 5, "sunny": 5}


@pytest.mark.parametrize(
    ("outlooks", "feature", "gain"),
    [
        (["overcast", "rainy", "sunny"], "outlook", 0.246749819774439),
        (["rainy"], "windy", 0.9709505944546686),
        (["sunny"], "humility", 0.9709505944546686),
    ],
)
def test_the_best_column_and_its_gain(outlooks, feature, gain):
    best = tl.rank_splits(DAYS[DAYS["outlook"].isin(outlooks)], "play", tl.id3())[0]
    assert (best.feature, best.score) == (feature, exactly(gain))


@pytest.mark.parametrize("grow", [tl.grow, tl.spec.grow])
def test_the_play_tree_has_five_leaves(grow):
    tree = grow(DAYS, "play", tl.id3())
    assert outline(tree) == [
        tl.Multiway("outlook", ["overcast", "rainy", "sunny"]),
        "yes",
        *(tl.Multiway("windy", [False, True]), "yes", "no"),
        *(tl.Multiway("humility", ["high", "normal"]), "no", "yes"),
    ]
    assert all(word in str(tree) for word in ("overcast", "windy", "humility"))


def test_id3_stops_at_zero_gain_and_takes_the_majority():
    tree = tl.grow({"x": [*"pppqqq"], "y": [*"abbabb"]}, "y", tl.id3())
    assert outline(tree) == ["b"]


def test_the_gini_of_the_loans_and_after_each_split():
    assert tl.gini(tl.tally(LOANS, -1)) == exactly(0.48)
    ranking = tl.rank_splits(LOANS, -1, ONE_AGAINST_THE_REST, names=NAMES)
    after = {(each.feature, *each.split.values): each.impurity_after for each in ranking}
    assert after == {
        (AGE, "青年"): exactly(0.44),
        (AGE, "中年"): exactly(0.48),
        (AGE, "老年"): exactly(0.44),
        (JOB, "否"): exactly(0.32),
        (HOUSE, "否"): exactly(4 / 15),
        (CREDIT, "一般"): exactly(0.32),
        (CREDIT, "好"): pytest.approx(0.4741, abs=5e-5),
        (CREDIT, "非常好"): pytest.approx(0.3636, abs=5e-5),
    }
    assert [each.score + each.impurity_after for each in ranking] == exactly([0.48] * 8)
    assert ranking[0].feature == HOUSE


@pytest.mark.parametrize("grow", [tl.grow, tl.spec.grow])
def test_the_loan_tree_has_three_leaves_and_gets_every_row_right(grow):
    tree = grow(LOANS, -1, ONE_AGAINST_THE_REST, names=NAMES)
    assert outline(tree) == [tl.Subset(HOUSE, ["否"]), tl.Subset(JOB, ["否"]), "否", "是", "是"]
    assert tl.predict(tree, LOANS).tolist() == [row[-1] for row in LOANS]
    assert tl.predict(tree, [["青年", "否", "租", "好"]]).tolist() == ["是"]  # one of the rest


def test_a_feature_is_used_again_while_it_separates_rows():
    tree = tl.grow({"x": [*"pqr"], "y": [*"abc"]}, "y", ONE_AGAINST_THE_REST)
    assert outline(tree) == [tl.Subset("x", ["p"]), "a", tl.Subset("x", ["q"]), "b", "c"]


def test_the_gain_ratio_of_the_outlook():
    best = tl.rank_splits(DAYS, "play", tl.id3(score=tl.gain_ratio))[0]
    assert (best.feature, best.score) == ("outlook", pytest.approx(0.246750 / 1.577406))
