import numpy as np
import pytest
from hypothesis import find, given, settings

import treelib_fp as tl
from treelib_fp.testing import Sample, tables, tallies, trees
from treelib_fp.testing.samples import KINDS

few = settings(max_examples=15)


@few
@given(tallies(classes=3), tallies(classifies=False))
def test_tallies_are_as_impurities_get_them(counts, moments):
    assert counts.shape == (3,)
    assert counts.min() >= 0 < counts.sum()
    assert not counts.flags.writeable
    assert moments.variance >= 0 < moments.weight


def test_tallies_shrink_and_have_absent_classes():
    absent, present = sorted(find(tallies(), lambda counts: not counts.all()))
    assert absent == 0 < present <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_read_as_that_kind(kind):
    numbers = dict.fromkeys(["integer", "extreme", "big integer"], "number")
    expected = {**numbers, "boolean": "category"}.get(kind, kind)

    @settings(max_examples=3)
    @given(tables(kinds=[kind], missing=False))
    def check(sample):
        assert {each.kind for each in sample.grow(tl.id3()).layout.features} == {expected}

    check()


@few
@given(tables(features={"age": [20, 40]}, columns={"arm": [0, 1, 2]}, targets=["no", "yes"]))
def test_tables_take_the_names_and_values_that_are_given(sample):
    assert sample.data.keys() - {"weight"} == {"age", "arm", "y"}
    assert set(sample.data["age"]) <= {20, 40, None}
    assert set(np.compress(sample.weights, sample.data["arm"])) == {0, 1, 2}
    assert sample.grow(tl.cart()).classes == ("no", "yes")
    assert eval(repr(sample), {"Sample": Sample}) == sample


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="got 'text'"):
        find(tables(kinds=["text"]), len)


@few
@given(trees(), trees(classifies=False))
def test_trees_classify_or_regress(classifier, regressor):
    assert len(classifier.classes) >= 2
    assert regressor.classes == ()
