import treelib_fp as tl


def test_a_ranking_fills_a_data_frame_with_plain_values():
    ranking = tl.rank_splits({"x": [1, 2]}, ["a", "b"], tl.cart())
    split = "Threshold(feature='x', value=1.5)"
    assert ranking.to_dicts() == [
        {"feature": "x", "split": split, "score": 0.5, "impurity_after": 0, "missing": None}
    ]
