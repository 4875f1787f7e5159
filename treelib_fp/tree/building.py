"""Making many nodes at once."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_idle() -> Iterator[None]:
    """Nodes form no cycles, and looking for some among them triples the time to build them."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
