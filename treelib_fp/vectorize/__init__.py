"""A function written for one item runs on a whole batch.

The function is handed stand-ins. Each looks like one item's array or number, and carries the
whole batch along a last axis that the function cannot see. Four rules keep that honest:

- Only listed operations, with listed arguments, run on stand-ins. Any other is refused, and the
  function is called once per item instead.
- No buffer is ever written to. A stand-in that is changed in place gets a new one.
- Where the items disagree on an `if`, the call follows the majority and the rest are redone.
- Now and then a few results are compared with those of plain calls.
"""

from treelib_fp.vectorize import functions, indexing, operators, reductions  # noqa: F401
from treelib_fp.vectorize.call import Call
from treelib_fp.vectorize.lifted import Arguments, Disagreement, Lifted

__all__ = ["Arguments", "Call", "Disagreement", "Lifted"]
