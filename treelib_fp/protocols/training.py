"""What pruners and searches get in place of the engine."""

from collections.abc import Sequence
from typing import Any, Protocol

from treelib_fp.protocols.config import Config
from treelib_fp.protocols.views import Schema, Winner
from treelib_fp.table.table import Rows
from treelib_fp.tree.nodes import Branch, Node, Tree
from treelib_fp.tree.splits import Split
from treelib_fp.tree.values import Path


class Start(Protocol):
    """Rows, and the place in a tree where they stand."""

    @property
    def rows(self) -> Rows: ...
    @property
    def path(self) -> Path: ...
    @property
    def state(self) -> Sequence[float] | None: ...


class Training(Protocol):
    """The table and the configuration as one frozen value."""

    @property
    def config(self) -> Config: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def rows(self) -> Rows: ...
