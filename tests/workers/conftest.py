import os

import pytest

from tests.workers import postgres as servers


@pytest.fixture(scope="session")
def server():
    if not servers.PROGRAMS and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    with servers.running() as server:
        yield server


@pytest.fixture
def postgres(server):
    return server.new_database()


@pytest.fixture
def journal(tmp_path):
    return str(tmp_path / "journal.log")


@pytest.fixture
def storage(request):
    return request.getfixturevalue(request.param)
