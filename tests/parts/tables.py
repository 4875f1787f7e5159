"""Small seeded tables, and what the tests of parts compare."""

import numpy as np

import treelib_fp as tl


def numeric(rows=150, columns=3, seed=0):
    """Features that float32 holds exactly, as scikit-learn needs, and a noisy function of them."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)).astype(np.float32).astype(float)
    return x, x[:, 0] + np.sin(3 * x[:, 1]) + random.normal(size=rows)


def labelled(classes=2, **shape):
    """The same with the target cut into classes, the later ones rarer."""
    x, y = numeric(**shape)
    return x, np.searchsorted(np.quantile(y, np.sqrt(np.arange(1, classes) / classes)), y)


def mixed(rows=120, seed=0):
    """Two related numbers and a category, each with missing values, and a numeric target."""
    random = np.random.default_rng(seed)
    a, kind = random.integers(12, size=rows), random.integers(4, size=rows)
    b = a + random.integers(6, size=rows)
    y = 0.2 * a + 2 * np.sin(a) - 0.2 * b + kind % 2 + random.normal(size=rows)
    columns = {"a": a.tolist(), "b": b.tolist(), "kind": ["wxyz"[i] for i in kind]}
    data = {
        name: [None if random.random() < 0.15 else value for value in values]
        for name, values in columns.items()
    }
    return data, y


def splits(tree):
    """The split at each branch's path."""
    return {path: node.split for path, node in tl.walk(tree) if node.children}


def scored_tables(x, y, config):
    """For each cut of the first column: its score, and its table of children by classes."""
    for ranked in tl.rank_splits(x[:, :1], y, config):
        left = x[:, 0] <= ranked.split.value
        counts = [np.bincount(y[side], minlength=y.max() + 1) for side in (left, ~left)]
        yield ranked.score, np.array(counts)
