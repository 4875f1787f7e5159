"""An argument in the wrong place gets a short message that says what belongs there."""

import pytest

import treelib_fp as tl

BIRDS = list(tl.datasets.penguins())
TREE = tl.grow(BIRDS, "species", tl.cart(max_depth=2))


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        (lambda x: tl.grow(BIRDS, "species", x), "must be a Config"),
        (lambda x: tl.refit(TREE, BIRDS, "species", x), "must be a Config"),
        (lambda x: tl.with_costs(x, {}), "must be a Config"),
        (lambda x: tl.monotone(x, {"body_mass_g": 1}), "must be a Config"),
        (lambda x: tl.prune(TREE, x, "species"), "a pruner is a function"),
        (lambda x: tl.cart(min_leaf=x), "min_leaf must be"),
        (lambda x: tl.cart(prune=x), "prune must be"),
        (lambda x: tl.class_counts(weights=x), "expected a mapping"),
        (lambda x: tl.predict(TREE, BIRDS, threads=x), "threads must be"),
        (lambda x: tl.cut(TREE, x), "a path is a tuple"),
        (lambda x: tl.node_at(TREE, x), "a path is a tuple"),
        (lambda x: tl.to_text(TREE, path=x), "a path is a tuple"),
        (lambda x: tl.to_html(TREE, max_nodes=x), "max_nodes must be"),
    ],
)
@pytest.mark.parametrize("misplaced", [BIRDS, TREE], ids=["table", "tree"])
def test_a_misplaced_argument_is_not_printed_whole(call, wanted, misplaced):
    with pytest.raises((TypeError, ValueError), match=wanted) as caught:
        call(misplaced)
    assert len(str(caught.value)) < 1000
