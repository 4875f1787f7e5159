import pytest

import treelib_fp as tl

DAYS, PENGUINS = tl.datasets.play_tennis(), tl.datasets.penguins()


def test_a_ranking_fills_a_data_frame_with_plain_values():
    (row,) = tl.rank_splits({"x": [1, 2]}, ["a", "b"], tl.cart()).to_dicts()
    assert row == {
        "feature": "x",
        "split": "Threshold(feature='x', value=1.5)",
        "score": 0.5,
        "impurity_after": 0,
        "missing": None,
        "weights": [1, 1],
        "impurities": [0, 0],
        "counts": [[1, 0], [0, 1]],
        "chosen": True,
    }


@pytest.mark.parametrize(
    "config",
    [
        tl.id3(max_depth=2),
        tl.cart(max_depth=2, min_leaf=0.1),
        tl.cart(max_depth=2, choose=tl.random_features(1)),
        tl.cart(max_depth=1, statistic=tl.class_counts(weights="balanced")),
        tl.with_costs(tl.cart(max_depth=2, bins=8), {("Adelie", "Gentoo"): 3}),
    ],
)
def test_at_every_node_the_chosen_split_and_its_children_are_the_trees(config):
    tree = tl.grow(PENGUINS, "species", config)
    for path, node in tl.walk(tree):
        chosen = [x for x in tl.rank_splits(PENGUINS, "species", config, path=path) if x.chosen]
        assert [each.split for each in chosen] == ([node.split] if node.children else [])
        for each in chosen:
            assert each.impurities == pytest.approx([child.impurity for child in node.children])
            for counts, child in zip(each.counts, node.children, strict=True):
                assert counts.classes == tree.classes
                assert list(counts) == pytest.approx(list(child.tally))


def test_a_path_may_be_that_of_an_edited_tree():
    tree, windy = tl.grow(DAYS, "play", tl.id3()), tl.Subset("windy", [True])
    tree = tl.force_split(tree, (), windy, DAYS, "play", tl.id3())
    ranking = tl.rank_splits(DAYS, "play", tl.id3(), path=(0,), tree=tree)
    alone = tl.rank_splits(tl.partition(DAYS, windy)[0], "play", tl.id3())
    assert ranking == alone
    with pytest.raises(tl.DataError, match="grew it"):
        tl.rank_splits(DAYS[1:], "play", tl.id3(), path=(0,), tree=tree)
    with pytest.raises(tl.DataError, match="'windy'"):
        tl.rank_splits(DAYS, "play", tl.id3(), path=(0,), tree=tree, ignore=["windy"])


def test_a_path_that_leads_nowhere_is_refused():
    with pytest.raises(IndexError, match=r"no node at \(0, 1\)"):
        tl.rank_splits(DAYS, "play", tl.id3(), path=(0, 1))
    with pytest.raises(TypeError, match="a path is a tuple"):
        tl.rank_splits(DAYS, "play", tl.id3(), path=0)


def test_what_rounding_leaves_of_zero_prints_as_zero():
    ranking = tl.rank_splits({"x": range(6)}, [0.1] * 3 + [0.7] * 3, tl.cart_regression())
    assert [line.split() for line in str(ranking).splitlines()[1:3]] == [
        ["0.09", "0", "x", "<=", "2.5", "3", "0", "<-", "chosen"],
        ["x", ">", "2.5", "3", "0"],
    ]


def test_the_rows_without_a_value_are_shown_with_their_child():
    text = str(tl.rank_splits(PENGUINS, "species", tl.cart(), features=["sex"]))
    assert "sex = male or missing" in text
    assert "sex is missing or missing" not in text


def test_c45_also_shows_the_gain_ratio():
    ranking = tl.rank_splits(DAYS, "play", tl.c45())
    ratios = [each["gain_ratio"] for each in ranking.to_dicts()]
    assert ratios == pytest.approx([0.1564, 0.1518, 0.0488, 0.0188], abs=1e-4)
    assert "gain ratio" in str(ranking)


def test_a_node_without_candidates_says_so():
    assert str(tl.rank_splits(DAYS, "play", tl.id3(min_leaf=8))) == "no split is allowed here"


def test_splits_that_would_list_too_many_levels_are_refused():
    data = {"zip": [f"z{i // 3}" for i in range(21_000)], "x": [i % 7 for i in range(21_000)]}
    target = [i * 0.5 for i in range(21_000)]
    with pytest.raises(tl.DataError, match=r"33,554,432 levels.*ignore=\['zip'\]"):
        tl.rank_splits(data, target, tl.cart_regression(), categorical=["zip"])
    assert len(tl.rank_splits(data, target, tl.cart_regression(), ignore=["zip"])) == 6


def test_batches_of_a_columns_groupings_rank_as_all_at_once(monkeypatch):
    data = {"c": [f"l{i % 14}" for i in range(140)], "y": [i * i % 17 + 0.5 for i in range(140)]}
    config = tl.cart_regression(split_categorical=tl.best_subsets)
    whole = tl.rank_splits(data, "y", config)
    monkeypatch.setattr("treelib_fp.api.ranking.MOST_LISTED", 2**16)
    assert tl.rank_splits(data, "y", config) == whole
    assert len({each.split for each in whole}) == 2047
    for each in whole[::100]:
        assert each.weights == (10 * len(each.split.values), 10 * len(each.split.others))


def test_a_path_may_be_that_of_a_tree_with_shared_slopes():
    config = tl.cart(max_leaves=4, search=tl.shared_slopes(max_slopes=1))
    tree = tl.grow(PENGUINS, "species", config)
    first = tl.rank_splits(PENGUINS, "species", config, path=(0,), tree=tree)[0]
    assert sum(first.weights) == tree.root.children[0].weight
