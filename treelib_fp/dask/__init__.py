"""Growing and predicting on a Dask DataFrame. Importing this imports Dask.

One pass sketches the columns, one stores each partition as bin codes, and then one pass a level
adds up tallies. The engine sees all that as a `Frontier`, and picks splits as it does in memory.
"""

from treelib_fp.dask.predicting import predict, predict_proba
from treelib_fp.dask.training import ShardTraining

__all__ = ["ShardTraining", "predict", "predict_proba"]
