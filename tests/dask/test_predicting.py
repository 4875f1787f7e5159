import subprocess
import sys
from datetime import date

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import treelib_fp as tl
from tests.dask.made import cut, table

FRAME = table().set_axis(np.arange(600) % 7)


@pytest.mark.parametrize("depth", [0, 3])
@pytest.mark.parametrize("target", ["label", "few", "amount", ["amount", "x"]])
def test_predictions_are_those_in_memory_with_the_index_of_the_frame(target, depth):
    preset = tl.cart if target in ("label", "few") else tl.cart_regression
    tree = tl.grow(FRAME, target, preset(max_depth=depth, missing=tl.fractions))
    lazy, expected = tl.predict(tree, cut(FRAME)), tl.predict(tree, FRAME)
    assert isinstance(lazy, dd.DataFrame if expected.ndim == 2 else dd.Series)
    found = lazy.compute()
    assert found.index.equals(FRAME.index)
    np.testing.assert_array_equal(found.to_numpy(), expected, strict=True)


def test_probabilities_have_a_column_for_each_class():
    tree = tl.grow(FRAME, "label", tl.cart(max_depth=3))
    found = tl.predict_proba(tree, cut(FRAME)).compute()
    assert tuple(found.columns) == tree.classes
    assert np.array_equal(found, tl.predict_proba(tree, FRAME))


def test_nothing_is_read_until_asked_and_an_absent_column_is_refused_at_once():
    tree = tl.grow(FRAME, "label", tl.cart(max_depth=1), features="x")
    lazy = cut(FRAME).map_partitions(pytest.fail, meta=FRAME.iloc[:0])
    assert tl.predict(tree, lazy).name == "label"
    with pytest.raises(tl.DataError, match="the tree reads 'x'"):
        tl.predict(tree, lazy.drop(columns="x"))


def test_other_input_does_not_import_dask():
    script = (
        "import sys, treelib_fp as tl; days = tl.datasets.play_tennis();"
        "tl.predict(tl.grow(days, 'play', tl.id3()), days); sys.exit('dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), (date(2024, 1, 1), date(2024, 1, 2))])
def test_predictions_can_be_saved(labels, tmp_path):
    frame = table()[["x", "z"]]
    tree = tl.grow(frame.assign(y=[labels[each] for each in frame.x > 0]), "y", tl.cart())
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path / "rows")
    lazy = dd.read_parquet(tmp_path / "rows")
    lazy.assign(p=tl.predict(tree, lazy)).to_parquet(tmp_path / "labels")
    tl.predict_proba(tree, lazy).to_parquet(tmp_path / "shares")
    assert pd.read_parquet(tmp_path / "labels").p.tolist() == tl.predict(tree, frame).tolist()
    assert np.array_equal(pd.read_parquet(tmp_path / "shares"), tl.predict_proba(tree, frame))


def test_a_tree_that_reads_no_column_predicts_every_row(tmp_path):
    dd.from_pandas(table(40), npartitions=2).to_parquet(tmp_path)
    tree = tl.grow(FRAME, "label", tl.cart(max_depth=0))
    assert len(tl.predict(tree, dd.read_parquet(tmp_path, filesystem="arrow")).compute()) == 40
