"""Small tables to learn with. Each call gives new records, so changing them harms nobody."""

from collections.abc import Callable
from typing import Any, TypeAlias

__all__ = ["loans", "penguins", "play_tennis"]

Dataset: TypeAlias = tuple[dict[str, Any], ...]


def play_tennis() -> Dataset:
    """Fourteen days' weather, and whether to `play`.

    From J. R. Quinlan, "Induction of decision trees", Machine Learning 1 (1986).

    >>> play_tennis()[0]
    {'outlook': 'sunny', 'temp': 'hot', 'humidity': 'high', 'windy': False, 'play': 'no'}
    """
    return _load("play_tennis", windy=lambda text: text == "True")


def loans() -> Dataset:
    """Fifteen applicants' age, job, house and credit, and whether they got the loan (`类别`).

    From Li Hang, *Statistical Learning Methods*.

    >>> loans()[0]
    {'年龄': '青年', '有工作': '否', '有自己的房子': '否', '信贷情况': '一般', '类别': '否'}
    """
    return _load("loans")


def penguins() -> Dataset:
    """344 penguins of three `species`, with `None` where a value is missing.

    Collected by Kristen Gorman and Palmer Station LTER, and published under CC0 by Allison Horst,
    Alison Hill and Kristen Gorman as *palmerpenguins* (2020).

    >>> penguins()[0]["species"], penguins()[3]["sex"]
    ('Adelie', None)
    """
    return _load(
        "penguins",
        bill_length_mm=float,
        bill_depth_mm=float,
        flipper_length_mm=int,
        body_mass_g=int,
        year=int,
    )


def _load(table: str, **types: Callable[[str], Any]) -> Dataset:
    import csv
    from importlib.resources import files

    lines = files(__name__).joinpath(f"{table}.csv").read_text("utf-8").splitlines()
    return tuple(
        {name: types.get(name, str)(cell) if cell else None for name, cell in row.items()}
        for row in csv.DictReader(lines)
    )
