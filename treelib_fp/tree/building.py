"""Making many nodes at once."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_idle() -> Iterator[None]:
    """For making objects by the node, which form no cycles. Looking for some triples the time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
