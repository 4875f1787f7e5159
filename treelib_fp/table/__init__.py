"""Any input to one columnar `Table`. Start at `read`, which takes these steps:

1. `sources` opens a container as `columns` of clean values, and `roles` finds those that the
   keywords name, or matches the values that they hold with the rows.
2. `infer` decides which feature a column is, and `encode` turns it into that feature's cells. At
   prediction the tree has the features already.
3. `labels` reads the target, the weights and the groups.
4. `diagnose` gives the one error, or the one warning.

Data that is `prepared` takes the second step once. A Dask DataFrame takes the same steps on a
sketch of each column.
"""
