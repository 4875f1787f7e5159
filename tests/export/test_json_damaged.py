"""A damaged file is refused with the reason, or gives a tree that works."""

import json
import pickle
import random
import re
from functools import cache, partial

import pytest

import treelib_fp as tl
from tests.export import made
from tests.export.databases import DIALECTS
from tests.export.stored import STORED, TYPES, again, version_2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x["trees"].clear(), "no trees"),
        (lambda x: x["trees"][1]["nodes"][0].pop("risk"), "tree 1: node 0: it lacks"),
        (lambda x: x["trees"][0].update(classes=[]), "tree 0: .* is unknown"),
        (lambda x: x.update(nodes=[]), "is unknown"),
        (lambda x: x["out_of_bag"]["confusion"].pop(), "out_of_bag: its confusion"),
    ],
)
def test_a_damaged_forest_says_where(change, message):
    change(document := json.loads(tl.to_json(version_2()["forest"])))
    with pytest.raises(tl.DataError, match=message):
        tl.from_json(json.dumps(document))


TEXT = tl.to_json(made.chain(2))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TEXT[-40:], "", "truncated"),
        (TEXT, "tree.json", "the JSON text itself"),
        (TEXT, "[" * 10**5, "RecursionError"),
        ('"treelib_fp"', '"other"', 'lacks "format"'),
        ('"version": 3', '"version": 5', "version is 5.*Upgrade"),
        ('"costs": null', '"costs": null, "costs": null', "repeated"),
        ('"costs": null', '"costs": null, "more": 1', r"\['more'\] is unknown"),
        ('"costs": null', '"costs": [[1]]', "each of 2 classes"),
        ('"number"', '"complex"', "unknown kind 'complex'"),
        ("[3, 4]", "[3, 0]", "node 2: its child 0"),
        ("[3, 4]", "[3, 3]", "node 2: its child 3"),
        ("[1, 2]", "[1]", "no branch leads to node 2"),
        ('"value": "b"', '"value": "c"', "'c' is not among the classes"),
        ('"value": 1.5', '"value": "big"', "'big' cannot cut"),
        ('"value": 1.5', '"value": NaN', "NaN is not JSON"),
        ('"feature": "x"', '"feature": "w"', "'w', which is not a feature"),
        ('"missing": [0.0, 1.0]', '"missing": [0.5, 1.0]', "add up to 1"),
        ('"weight": 3.0', '"weight": -3.0', "its weight is -3.0"),
        ('"tally": [2.0, 1.0]', '"tally": [2.0]', "a weight for each class"),
        ('"risk": 0.0}', '"risk": 0.0, "observations": -1}', "-1.0 observations"),
        ('"threshold"', '"cut"', "not a value of this format"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_the_reason(old, new, message):
    assert old in TEXT
    with pytest.raises(tl.DataError, match=message):
        tl.from_json(TEXT.replace(old, new))


TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[-\d][-+.\de]*|true|false|null')
DAMAGE = (
    *("null", "true", "0", "0.0", "-1", "1", "2", "0.5", "-0.5", "1e308", "1e999", "5e-324"),
    *("9" * 400, '"a"', '""', "[]", "[1]", "[[]]", "{}", '{"list": []}', '{"date": "2024-01-01"}'),
    *('{"float": "nan"}', '{"float": "inf"}', '{"float": "-inf"}', '{"decimal": "sNaN"}'),
)


@cache
def sound_trees():
    birds = tl.datasets.penguins()[::6]
    grown = [
        ("species", tl.c45(max_depth=2)),
        ("sex", tl.cart(max_depth=1, missing=tl.surrogates(), prune=tl.shrink())),
        ("body_mass_g", tl.cart_regression(max_depth=1, prune=tl.shrink())),
        (["body_mass_g", "bill_depth_mm"], tl.cart_regression(max_depth=1)),
        ("body_mass_g", tl.cart(max_depth=1, statistic=tl.rates(), impurity=tl.poisson_deviance)),
    ]
    birds = [bird for bird in birds if bird["sex"]]
    rows = [*birds[::9], dict.fromkeys(birds[0])]
    return [
        *[(tl.to_json(tl.grow(birds, *each)), rows) for each in grown],
        *[(tl.to_json(made.made(i, depth=1, sharing=True)), made.probes(6)) for i in range(8)],
        *[(tl.to_json(tree), [{"x": 1}, {"x": None}]) for tree in version_2().values()],
        *[
            (path.read_text(), [{"x": 1, "<b>": "p"}, {"x": None, "<b>": None}])
            for path in sorted(STORED.with_name("version_3").iterdir())
            if "forest" not in path.name
        ],
    ]


def damaged(chance):
    """A stored tree with one token changed, and rows for it."""
    text, rows = chance.choice(sound_trees())
    tokens = [x for x in TOKEN.finditer(text) if text[x.end()] != ":"]
    nodes = [x for x in tokens if x.start() > text.index('"classes"')]
    token = chance.choice(chance.choice([tokens, nodes, nodes]))
    new = chance.choice([*DAMAGE, *[x[0] for x in chance.choices(tokens, k=10)]])
    return text[: token.start()] + new + text[token.end() :], rows


UNSUITED = re.compile("SHAP values |this tree has no class prob|only classes and numbers can")
"""How a call refuses a tree whose nodes do not all answer with probabilities, or with numbers."""


def use(tree, rows):
    """Make every public call. The library's own refusals count as working."""
    if isinstance(tree, tl.Forest):
        assert str(tree)
        return use(tree.trees[0], rows)
    calls = [str, repr, hash, tl.to_text, tl.to_html, tl.to_dot, tl.importances, tl.depth]
    calls += [lambda tree: str(tl.rules(tree)), again, pickle.dumps, tl.shap_base]
    calls += [partial(tl.to_sql, dialect=name, output="leaf") for name in DIALECTS]
    calls += [partial(tl.to_sql, dialect="duckdb")] * (type(tree.root.value) is not tuple)
    calls += [tl.cost_complexity(0.01), tl.pruning_path, tl.collapse]
    calls += [tl.shrink(), tl.merge_alike]
    for call in (tl.predict, tl.apply, tl.shap_values, *[tl.predict_proba] * bool(tree.classes)):
        calls.append(lambda tree, call=call: call(tree, rows))
    for call in (tl.predict_one, tl.explain, lambda tree, row: tl.rules(tree)[0](row)):
        calls.append(lambda tree, call=call: [str(call(tree, row)) for row in rows[-2:]])
    for call in calls:
        try:
            call(tree)
        except (tl.DataError, TypeError) as error:
            if isinstance(error, TypeError) and not UNSUITED.match(str(error)):
                raise
    return None


@pytest.mark.filterwarnings("ignore::treelib_fp.DataWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_one_changed_token_gives_a_data_error_or_a_tree_that_works(seed):
    chance, loaded = random.Random(seed), 0
    for _ in range(200):
        text, rows = damaged(chance)
        try:
            tree = tl.from_json(text, types=TYPES)
        except tl.DataError:
            continue
        use(tree, rows)
        loaded += 1
    assert 10 < loaded < 100
