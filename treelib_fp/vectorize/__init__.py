"""A function written for one item runs on a whole batch.

The function is handed stand-ins. Each looks like one item's array or number, and carries the
whole batch along a last axis that the function cannot see. Five rules keep that honest:

- Only listed operations, with listed arguments, run on stand-ins. Any other is refused, and the
  function is called once per item instead.
- No buffer changes while a stand-in has it. One that is changed in place gets a new buffer.
- Where the items disagree on an `if`, the call follows the majority and the rest are redone.
- What runs is a private copy of the function, which can change nothing and draw no random number.
- Now and then a few results are compared with those of plain calls.

Where a function does only arithmetic, `tracing` gets from the same stand-ins a formula for kernels.
"""

from treelib_fp.vectorize import functions  # noqa: F401
from treelib_fp.vectorize.advice import warn_slow
from treelib_fp.vectorize.call import Call
from treelib_fp.vectorize.tracing import Formula, Tape, evaluate
from treelib_fp.vectorize.vectorized import Batch, Disagreement, Vectorized, vectorize

__all__ = [
    "Batch",
    "Call",
    "Disagreement",
    "Formula",
    "Tape",
    "Vectorized",
    "evaluate",
    "vectorize",
    "warn_slow",
]
