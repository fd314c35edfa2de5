import pytest

pytest.register_assert_rewrite("tests.service")

from tests.service import Service  # noqa: E402


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """A service with default settings, shared by the tests that need no others."""
    with Service(tmp_path_factory.mktemp("data")) as service:
        yield service
