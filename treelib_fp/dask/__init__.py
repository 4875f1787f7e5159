"""Growing and predicting on a Dask DataFrame. Importing this imports Dask.

One pass sketches the columns, one stores each partition as bin codes, and then one pass a level
adds up tallies. The engine sees all that as a `Frontier`, and picks splits as it does in memory.

A sketch that overflows keeps about 10 x `bins` values, and a threshold still lies between two true
values. The first pass is repeated for such a column if it looked like numbers or dates in one
partition and turns out to be a category. A regression visits the codes twice a level: it first
agrees on an origin for each node, which keeps its precision under a large offset.

Results are merged on the workers, eight at a time and in a fixed order. The bins in a message stay
under 64 MiB if those of one node are under half of that; a wider level is grown depth first.
"""

from treelib_fp.dask.predicting import predict, predict_proba
from treelib_fp.dask.training import ShardTraining

__all__ = ["ShardTraining", "predict", "predict_proba"]
