import pytest

from tests.export.databases import DIALECTS, Database


@pytest.fixture(scope="package", params=DIALECTS)
def db(request):
    database = Database(request.param)
    yield database
    database.connection.close()
