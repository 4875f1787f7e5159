"""Decision trees as values: ID3, C4.5 and CART on one engine that takes any Python criterion.

>>> tree = grow(datasets.play_tennis(), "play", id3())
>>> predict_one(tree, {"outlook": "sunny", "temp": "cool", "humidity": "high", "windy": True})
'no'
"""

from treelib_fp import api as _api
from treelib_fp import datasets, spec
from treelib_fp import export as _export
from treelib_fp import inference as _inference
from treelib_fp import parts as _parts
from treelib_fp import presets as _presets
from treelib_fp import protocols as _protocols
from treelib_fp import pruning as _pruning
from treelib_fp import table as _table
from treelib_fp import tree as _tree
from treelib_fp.api import *
from treelib_fp.errors import DataError, DataWarning, PartError, SlowPartWarning, TreelibError
from treelib_fp.export import *
from treelib_fp.inference import *
from treelib_fp.parts import *
from treelib_fp.presets import *
from treelib_fp.protocols import *
from treelib_fp.pruning import *
from treelib_fp.table import *
from treelib_fp.tree import *

# isort: split
from treelib_fp.api import predict, predict_proba  # type: ignore[assignment]

__all__ = [
    "DataError",
    "DataWarning",
    "PartError",
    "SlowPartWarning",
    "TreelibError",
    "datasets",
    "spec",
]
for _package in _api, _export, _inference, _parts, _presets, _protocols, _pruning, _table, _tree:
    __all__ += [name for name in _package.__all__ if name not in __all__]
