"""Keeps docs/reference.md true to the source: `python -m tests.reference` rewrites it.

The page decides the order and the roles. In each table that is headed "Name" and "Summary", a
row's signature and summary are made afresh from its name. A name that is gone loses its row, and a
new one gets a row after the last name from its own module, or else from its own package.
"""

import ast
import inspect
import re
from functools import cache, reduce
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import attrs

import treelib_fp as tl
from treelib_fp.errors import name_of

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
SUBMODULES = "datasets", "spec", "sklearn", "testing", "dask"
HEADING = "| Name | Summary |\n|---|---|\n"
TABLE = re.compile(rf"{re.escape(HEADING)}((?:\|.*\n)*)")
ROW = re.compile(r"^\| `([\w.]+)", re.MULTILINE)

FILLED_IN = {
    "class_counts": ("errors", "classes", "class_factors"),
    "for_column": ("ordered",),
    "effects": ("trial", "prognosis"),
    "in_turn": ("steps",),
    "log_rank": ("by_row",),
    "survival": ("by_row",),
    "Rule": ("tree", "at", "figures"),
    "Step": ("forks", "forked", "summary"),
    "Subtree": ("whole", "alphas"),
}
"""Fields that the library sets for its own use."""

NEVER_MADE = {
    *("Candidate", "Column", "OpenNode", "Prepared", "Rows", "Schema", "Winner"),
    *("ShardTraining", "Training"),
}
"""Users are given these, so their constructors tell nothing."""


def public_names():
    inner = [f"{x}.{name}" for x in SUBMODULES for name in import_module(f"treelib_fp.{x}").__all__]
    return [name for name in tl.__all__ if name not in SUBMODULES] + inner


@cache
def statements(module):
    return ast.parse(inspect.getsource(import_module(module))).body


@cache
def definition(name, module="treelib_fp"):
    """The module that defines a name, the statement that does, and the statement after that."""
    first, _, rest = name.partition(".")
    if rest:
        return definition(rest, f"{module}.{first}") if first in SUBMODULES else ("", None, None)
    for statement, following in pairwise([*statements(module), None]):
        match statement:
            case ast.ImportFrom(source, names) if first in [each.name for each in names]:
                return definition(first, source)
            case ast.Assign([ast.Name(own)]) | ast.AnnAssign(ast.Name(own)) if own == first:
                return module, statement, following
    return module, None, None


def parameters(value):
    """A signature without annotations. A preset's keywords are those of `Config`."""
    hidden = "self", *FILLED_IN.get(value.__name__, ())
    kept = [x for x in inspect.signature(value).parameters.values() if x.name not in hidden]
    if value.__module__ == "treelib_fp.presets":
        kept = [each for each in kept if each.name not in attrs.fields_dict(tl.Config)]
        kept.append(inspect.Parameter("changes", inspect.Parameter.VAR_KEYWORD))
    bare = [each.replace(annotation=each.empty, default=default(each)) for each in kept]
    return str(inspect.Signature(bare))


def default(parameter):
    given = parameter.default
    if given is parameter.empty:
        return given
    return Verbatim("..." if given is attrs.NOTHING else name_of(given))


class Verbatim(str):
    __repr__ = str.__str__


def row(name):
    value = reduce(getattr, name.split("."), tl)
    _, assignment, following = definition(name)
    call, text = "", inspect.getdoc(value) or ""
    if assignment is not None:
        if isinstance(following, ast.Expr):
            text = inspect.cleandoc(following.value.value)
        if isinstance(assignment, ast.AnnAssign) and "TypeAlias" in ast.dump(assignment.annotation):
            call = " = " + ast.unparse(assignment.value).replace("'", "")
            text = text if isinstance(following, ast.Expr) else ""
    elif inspect.isroutine(value) or (inspect.isclass(value) and is_made_by_calling(value)):
        call = parameters(value)
    cells = f"`{name}{call}`", " ".join(text.split("\n\n")[0].split())
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def is_made_by_calling(kind):
    has_fields = attrs.has(kind) or hasattr(kind, "_fields") or hasattr(kind, "get_params")
    return has_fields and not inspect.isabstract(kind) and kind.__name__ not in NEVER_MADE


def is_current(name, public):
    owner, _, member = name.rpartition(".")
    return name in public or (owner in public and hasattr(getattr(tl, owner, None), member))


def kinship(name, other):
    """Whether two names are defined in one module, and whether in one package."""
    ours, theirs = definition(name)[0], definition(other)[0]
    return ours == theirs, ours.rpartition(".")[0] == theirs.rpartition(".")[0]


def rewritten(page):
    public = public_names()
    tables = [
        [name for name in ROW.findall(rows) if is_current(name, public)]
        for rows in TABLE.findall(page)
    ]
    for name in public:
        if not any(name in table for table in tables):
            places = [
                (kinship(name, other), i, j)
                for i, table in enumerate(tables)
                for j, other in enumerate(table)
                if other in public
            ]
            _, i, j = max(places)
            tables[i].insert(j + 1, name)
    texts = (HEADING + "".join(map(row, table)) for table in tables)
    return TABLE.sub(lambda _: next(texts), page)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
