"""Trying one law of a check, which is far quicker than all of them."""

import ast
import re

import pytest


def laws_of(check, part, **options):
    with pytest.raises(ValueError, match="the laws here are") as caught:
        check(part, waive="?", **options)
    return ast.literal_eval(re.search(r"\(.*\)", str(caught.value)).group())


def assert_breaks(law, check, part, **options):
    others = set(laws_of(check, part, **options)) - {law}
    with pytest.raises(AssertionError, match=f'breaks the law "{law}"'):
        check(part, waive=others, examples=24, **options)
