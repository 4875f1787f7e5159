import dask
import pytest


@pytest.fixture(autouse=True)
def _in_this_thread(request):
    """Tests without a cluster run their tasks in turn."""
    with dask.config.set({} if "client" in request.fixturenames else {"scheduler": "sync"}):
        yield
