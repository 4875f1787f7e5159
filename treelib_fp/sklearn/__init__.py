"""Trees and forests as scikit-learn estimators. This needs the extra `sklearn`."""

from treelib_fp.errors import optional
from treelib_fp.export.converting import from_sklearn

optional("sklearn", "sklearn")

from treelib_fp.sklearn.estimators import (  # noqa: E402
    ForestClassifier,
    ForestRegressor,
    TreeClassifier,
    TreeRegressor,
)

__all__ = ["ForestClassifier", "ForestRegressor", "TreeClassifier", "TreeRegressor", "from_sklearn"]
