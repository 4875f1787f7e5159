"""What a search asks of its training gives the tree of that config, or a reason why not."""

import numpy as np
import pytest

import treelib_fp as tl
from treelib_fp.engine.memory import COUNTED_ROWS


def table(rows):
    random = np.random.default_rng(0)
    x = random.integers(0, 5, (rows, 2))
    return x, x[:, 0] + random.normal(size=rows)


@pytest.mark.parametrize("rows", [100, COUNTED_ROWS])
def test_a_search_may_change_to_a_statistic_that_does_not_add_up(rows):
    parts = {"statistic": tl.medians(), "impurity": tl.absolute_error}
    config = tl.cart_regression(max_depth=2, search=lambda own: own.changed(**parts).fit())
    direct = tl.cart_regression(max_depth=2, **parts)
    assert tl.grow(*table(rows), config) == tl.grow(*table(rows), direct)


@pytest.mark.parametrize(
    ("search", "reason"),
    [
        (lambda own: own.changed(bins=4), "set bins in the config"),
        (lambda own: own.changed(statistic=tl.class_counts(weights="balanced")), "weighs them"),
        (lambda own: own.tree(own.grow([own.site])), "must be one node"),
        (lambda own: own.grow([tl.Site(own.site.rows.take(slice(0)))]), "must have rows"),
        (lambda own: own.branch([own.site], [tl.Threshold(0, 1)] * 2), "a split for each"),
        (lambda own: own.divide([own.site], own.grow([own.site] * 2)), "longer"),
        (lambda own: own.folds(1, 0), "count"),
    ],
)
def test_what_a_training_cannot_do_is_refused(search, reason):
    x, y = table(100)
    with pytest.raises(tl.PartError, match=reason):
        tl.grow(x, y > 3, tl.cart(search=search))


@pytest.mark.parametrize("use", [lambda own, site: own.grow([site]), tl.Training.at])
def test_a_site_of_another_fit_is_refused(use):
    sites = []

    def search(training):
        sites.append(training.site)
        use(training, sites[0])
        return training.fit()

    config = tl.cart_regression(search=search, max_depth=1)
    tl.grow(*table(200), config)
    with pytest.raises(tl.PartError, match="another fit"):
        tl.grow(*table(100), config)


BLANK = tl.Leaf(None, 0, 0, None)


def skeleton(split, children, fallback):
    return tl.Branch(split, [BLANK] * children, fallback, *BLANK.figures)


def test_refit_fills_in_nodes_that_have_no_figures():
    root, (x, y) = skeleton(tl.Threshold(0, 1.5), 2, tl.Fallback()), table(100)
    tree = tl.grow(x, y > 3, tl.cart(search=lambda own: own.refitted(own.tree(root))))
    assert [leaf.weight for leaf in tl.leaves(tree)] == [sum(x[:, 0] < 2), sum(x[:, 0] >= 2)]


@pytest.mark.parametrize("method", [tl.Training.refit, tl.Training.divide])
@pytest.mark.parametrize(
    ("branch", "reason"),
    [
        (skeleton(tl.Multiway(0, range(5)), 2, tl.Fallback()), "5 ways for 2 children"),
        (skeleton(tl.Threshold(0, 1.5), 2, tl.Fallback((1.0,))), "must be 2 shares"),
    ],
)
def test_rows_go_down_no_branch_whose_parts_do_not_fit(method, branch, reason):
    config = tl.cart_regression(search=lambda own: method(own, [own.site], [branch]))
    with pytest.raises(tl.TreelibError, match=reason):
        tl.grow(*table(100), config)
