"""Each export beside itself on a small tree, per unit of output: a ratio near 1 is linear."""

from functools import partial

from attrs import evolve

import treelib_fp as tl
from tests.benchmarks.harness import Result, benchmark, numbers, timed
from tests.export.made import bushy, chain


def _plot(tree):
    from matplotlib import pyplot

    pyplot.close(figure := tl.plot(tree, max_depth=tl.depth(tree)))
    return figure.axes[0].collections[1].get_paths()


EXPORTS = {
    "to_text": tl.to_text,
    "rules": tl.rules,
    "to_json": tl.to_json,
    "to_sql": lambda tree: tl.to_sql(evolve(tree), dialect="postgres"),
    "to_python": lambda tree: tl.to_python(evolve(tree)),
    "to_dot": tl.to_dot,
    "to_html": lambda tree: tl.to_html(tree, max_nodes=None),
    "plot": _plot,
}


def _scaling(name, export, small, others):
    base, output = timed(lambda: export(small), budget=1)
    size = len(output)
    for shape, argument in others.items():
        seconds, output = timed(lambda argument=argument: export(argument), budget=1)
        linear = base * len(output) / size
        yield Result(f"{name}, {shape}", "1,000 nodes, scaled by output", seconds, linear, 0.5)


def _trees(missing=(0.0, 1.0)):
    large = {"100,000 nodes": bushy(50_000, missing), "depth 5,000": chain(5000, missing)}
    return bushy(500, missing), large


@benchmark
def linear():
    small, large = _trees()
    for name, export in EXPORTS.items():
        yield from _scaling(name, export, small, large)
    texts = {shape: tl.to_json(tree) for shape, tree in large.items()}
    yield from _scaling("from_json", lambda x: tl.leaves(tl.from_json(x)), tl.to_json(small), texts)
    yield from _scaling("to_sql with shared rows", EXPORTS["to_sql"], *_trees((0.25, 0.75)))


@benchmark
def segments():
    import pandas as pd

    x, y = numbers(200_000, 8)
    for leaves in 16, 2000:
        tree = tl.grow(x[:20_000], y[:20_000], tl.cart(max_leaves=leaves))
        ours, _ = timed(partial(tl.segments, tree, x, y))
        peer, _ = timed(lambda t=tree: pd.Series(y).groupby(tl.apply(t, x)).agg(["size", "mean"]))
        yield Result(f"segments, {leaves} leaves, 200,000 rows", "apply and groupby", ours, peer)


@benchmark
def tops():
    from matplotlib import pyplot

    small, large = bushy(500), bushy(100_000)
    for name, show in {"print": str, "plot": lambda tree: pyplot.close(tl.plot(tree))}.items():
        ours, base = (
            timed(lambda flat=tree.flat, show=show: show(evolve(small, root=flat)), budget=1)[0]
            for tree in (large, small)
        )
        yield Result(f"{name}, 200,000 nodes", "1,000 nodes", ours, base, 0.1)


@benchmark
def beside_scikit_learn():
    from sklearn import tree as theirs

    x, y = numbers(20_000)
    tree = tl.grow(x, y, tl.cart(max_leaves=2000))
    peer = theirs.DecisionTreeClassifier(max_leaf_nodes=2000).fit(x, y)
    for name, peers in [
        ("to_text", lambda: theirs.export_text(peer, max_depth=1000, show_weights=True)),
        ("to_dot", lambda: theirs.export_graphviz(peer, filled=True)),
    ]:
        ours, _ = timed(lambda name=name: EXPORTS[name](tree))
        yield Result(f"{name}, 2,000 leaves", "scikit-learn", ours, timed(peers)[0])
