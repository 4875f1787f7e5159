"""The former home of these names."""

from treelib_fp.parts.quantile import Median, Quantile

__all__ = ["Median", "Quantile"]
