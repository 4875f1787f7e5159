"""Any input to one columnar table."""

from treelib_fp.table.table import Rows

__all__ = ["Rows"]
