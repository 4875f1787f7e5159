"""Any input to one columnar table."""

from treelib_fp.table.grouping import partition
from treelib_fp.table.table import Rows

__all__ = ["Rows", "partition"]
