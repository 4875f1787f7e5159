"""Surrogates are found for many nodes at once, and are those of each node alone."""

import numpy as np
import pytest

import treelib_fp as tl
from tests.parts.tables import mixed


class OneByOne(tl.surrogates):
    def fallback(self, choice):
        return super().fallback(choice)


def table(seed):
    data, y = mixed(rows=300, seed=seed)
    data["band"] = [None if a is None else "pqrstu"[a // 2] for a in data["a"]]
    data["copy"] = data["b"]
    return data, np.digitize(y, [-1, 0, 1])


@pytest.mark.parametrize("most", [0, 1, 5])
@pytest.mark.parametrize("preset", [tl.cart, tl.id3])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_batch_form_finds_the_surrogates_of_the_plain_one(preset, most, weighted):
    data, y = table(most)
    weights = np.random.default_rng(0).uniform(1, 3, len(y)) if weighted else None
    batched, plain = (
        tl.grow(data, y, preset(missing=policy(most)), weights=weights)
        for policy in (tl.surrogates, OneByOne)
    )
    assert batched == plain
    counts = [len(node.fallback.surrogates) for _, node in tl.walk(batched) if node.children]
    assert min(most, 3) <= max(counts) <= most


def test_the_rivals_of_a_batch_are_those_of_its_choices():
    config = tl.id3(impurity=np.max, score=lambda x: x.impurities.sum(), missing=tl.fractions)
    compared = []

    class Comparing(tl.surrogates):
        def fallbacks(self, choices):
            rivals = choices.rivals(config)
            splits = rivals.splits(np.arange(len(rivals.scores)))
            for at, split in enumerate(splits.objects(rivals.schema.layout.features)):
                plain = choices.one(rivals.choices[at]).rivals(config)
                (winner,) = [each for each in plain if each.split == split]
                sides = rivals.sums[1:, rivals.bounds[at] : rivals.bounds[at + 1]]
                compared.append((winner.score, rivals.scores[at]))
                assert np.array_equal(sides.T, winner.children)
            return super().fallbacks(choices)

    tl.grow(*table(0), tl.cart(missing=Comparing(), max_depth=3))
    assert len(compared) > 20
    assert all(plain == batched for plain, batched in compared)


@pytest.mark.parametrize("children", [(0, 2), (0,), (-1, 0)])
def test_a_surrogate_that_leads_nowhere_is_the_fault_of_its_policy(children):
    class Astray(tl.surrogates):
        def fallback(self, choice):
            astray = tl.Surrogate(tl.Threshold("b", 0.0), children, 1.0, 1.0)
            return tl.Fallback(surrogates=(astray,))

    with pytest.raises(tl.PartError, match=r"Astray.*cannot lead to the children"):
        tl.grow(*table(0), tl.cart(missing=Astray()))


@pytest.mark.parametrize("preset", [tl.cart, tl.id3])
def test_a_forest_keeps_surrogates_as_arrays_that_answer_as_their_objects(preset):
    data, y = table(2)
    forest = tl.grow_forest(data, y, preset(missing=tl.surrogates()), trees=4)
    assert all(tree.flat.surrogates.splits.features.min() >= 0 for tree in forest.trees)
    stored = tl.from_json(tl.to_json(forest))
    assert stored == forest
    assert tl.importances(stored) == pytest.approx(tl.importances(forest))
    new = data | {"band": ["z", None, "p"] * 100, "b": [None, 0.5] * 150}
    expected = [
        tl.predict_proba_one(forest, dict(zip(new, row, strict=True)))
        for row in zip(*new.values(), strict=True)
    ]
    for model in forest, stored:
        assert np.allclose(tl.predict_proba(model, new), [[*x.values()] for x in expected])
