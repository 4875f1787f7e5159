"""A name in the source stands for one idea."""

import ast
from collections import Counter
from pathlib import Path

import treelib_fp

SOURCE = Path(treelib_fp.__file__).parent
GENERATED = "standalone.py"  # whose names are those of the modules that `to_python` writes


def types_in(path):
    for node in ast.parse(path.read_text("utf-8")).body:
        match node:
            case ast.ClassDef(name=name):
                yield name
            case ast.AnnAssign(target=ast.Name(id=name), annotation=ast.Name(id="TypeAlias")):
                yield name


def test_no_two_modules_share_the_name_of_a_type():
    paths = [path for path in SOURCE.rglob("*.py") if path.name != GENERATED]
    counts = Counter(name for path in paths for name in types_in(path) if name[0] != "_")
    assert "FlatTree" in counts
    assert [name for name, count in counts.items() if count > 1] == []
