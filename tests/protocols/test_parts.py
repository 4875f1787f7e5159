"""What parts declare is found, and nothing else is taken for it."""

import dataclasses
from unittest.mock import Mock

import attrs
import pytest
import toolz

import treelib_fp as tl
from treelib_fp.protocols.parts import bound, declared, parts_of

DAYS = tl.datasets.play_tennis()


def grown(**changes):
    return tl.grow(DAYS, "play", tl.cart(**changes))


def part(**members):
    """A plain class that is Gini, and has these members besides."""
    return type("Own", (), {"__call__": lambda self, counts: tl.gini(counts), **members})()


def test_a_curried_function_is_a_part():
    @toolz.curry
    def tsallis(q, counts):
        return (1 - ((counts / counts.sum()) ** q).sum()) / (q - 1)

    assert grown(impurity=tsallis(3)).root.split == grown(impurity=tl.tsallis(3)).root.split


@pytest.mark.parametrize(
    "members",
    [
        {"bind": lambda self, host, port: 1 / 0},
        {"bind": lambda self, *schemas: 1 / 0},
        {"bind": lambda self, **options: 1 / 0},
        {"bind": "localhost"},
        {"below": 3, "loss": "huber", "settled": True, "guarded": True},
        {"below": lambda self, limit: 1 / 0, "loss": lambda self, residual: 1 / 0},
        {"needed_rows": 30, "for_features": ["a"], "blind": True},
    ],
)
def test_an_unrelated_member_is_left_alone(members):
    own = part(**members)
    assert grown(impurity=own) == grown()
    assert not any(declared(own, name) for name in ("bind", "below", "loss", "settled", "guarded"))


def test_a_plain_class_is_told_that_its_method_is_not_taken_for_a_hook():
    with pytest.warns(UserWarning, match=r"Own.bind is not called.*bind\(schema\)"):
        assert grown(impurity=part(bind=lambda self, address: 1 / 0)) == grown()


@pytest.mark.parametrize("made", [attrs.frozen, dataclasses.dataclass(frozen=True)])
def test_the_parameters_of_a_record_class_may_have_any_names(made):
    @made
    class Own:
        def __call__(self, counts):
            return tl.gini(counts)

        def bind(self, table):
            return tl.entropy

        def below(self, whole, leaf): ...

        def settled(self, grown): ...

    own = Own()
    assert grown(impurity=own) == grown(impurity=tl.entropy)
    assert (declared(own, "below"), declared(own, "settled")) == (own.below, own.settled)


def test_the_parameters_of_a_subclass_of_ours_may_have_any_names():
    class Own(tl.Statistic):
        numbers = value = risk = None

        def bind(self, table):
            return table

        def loss(self, predicted, held_out): ...

    own = Own()
    assert (bound(own, "schema"), declared(own, "loss")) == ("schema", own.loss)


def test_a_field_that_holds_another_function_is_no_hook():
    own = attrs.make_class("Own", ["loss"], frozen=True)(lambda truth, guess: 0)
    assert declared(own, "loss") is None


def annotated(self, table: tl.Schema):
    return tl.entropy


@pytest.mark.parametrize(
    "bind",
    [
        lambda self, schema: tl.entropy,
        lambda self, s: tl.entropy,
        lambda self, _: tl.entropy,
        lambda self, table_schema, strict=True: tl.entropy,
        staticmethod(lambda schema: tl.entropy),
        classmethod(lambda cls, schema: tl.entropy),
        annotated,
    ],
)
def test_a_method_of_the_documented_form_is_a_hook(bind):
    assert grown(impurity=part(bind=bind)) == grown(impurity=tl.entropy)


def test_a_function_and_an_instance_declare_by_attributes():
    def function(counts):
        return 0

    function.bind, function.needs_rows = lambda anything: tl.entropy, True
    instance = part()
    instance.bind, instance.needs_rows = lambda schema: tl.entropy, True
    for each in function, instance:
        assert grown(impurity=each) == grown(impurity=tl.entropy)
        assert declared(each, "needs_rows")


@pytest.mark.parametrize("frozen", [attrs.frozen, dataclasses.dataclass(frozen=True)])
def test_binding_and_seeding_reach_into_fields(frozen):
    @frozen
    class Holder:
        inner: tuple
        seed: int | None = None

    given = Holder((1, part(bind=lambda self, schema: schema)))
    assert bound(given, "schema") == Holder((1, "schema"))
    assert tl.seeded(given, 1).seed not in (None, tl.seeded(given, 2).seed)


def test_an_object_that_has_every_attribute_declares_nothing():
    assert declared(Mock(), "bind") is None


@pytest.mark.parametrize(
    ("name", "value", "word"),
    [
        ("need_rows", True, "needs_rows"),
        ("needsRows", True, "needs_rows"),
        ("run_last", True, "runs_last"),
        ("futile_risks", lambda root_risk: 0, "futile_risk"),
        ("binds", lambda schema: 0, "bind"),
    ],
)
def test_a_near_miss_names_the_right_word(name, value, word):
    def function(counts):
        return tl.gini(counts)

    setattr(function, name, value)
    in_class = part(**{name: staticmethod(value) if callable(value) else value})
    for each in function, in_class, tl.blend({function: 1}):
        with pytest.raises(tl.PartError, match=f"{name}.*Did you mean '{word}'"):
            grown(impurity=each)


def test_a_statistics_misspelt_flag_names_the_right_word():
    class Mean(tl.moments):
        centered = False

    with pytest.raises(tl.PartError, match="Did you mean 'centred'"):
        tl.grow({"x": [1, 2]}, [1.0, 2.0], tl.cart_regression(statistic=Mean()))


def test_a_bind_that_forgets_to_return_is_an_error():
    with pytest.raises(tl.PartError, match="returned None from bind"):
        grown(impurity=part(bind=lambda self, schema: None))


def test_each_seeded_part_gets_a_seed_of_its_own():
    config = tl.classifier(choose=tl.random_features(1))

    def seeds(config):
        return [each.seed for each in parts_of(config) if hasattr(each, "seed")]

    assert seeds(config) == [0, 0]
    assert len({*seeds(tl.seeded(config, 0)), *seeds(tl.seeded(config, 1)), 0}) == 5
    assert tl.seeded(config, 1) == tl.seeded(config, 1)
    assert tl.seeded(tl.cart(), 1) == tl.cart()
