import pytest

from tests.api.samples import HOUSES, READ_KEY, WRITE_KEY
from tests.service import Service


@pytest.fixture(scope="session")
def houses(api):
    """The id of a model in which price = 2 × area + 10 × York."""
    return api.fit(data=HOUSES, target="price")["id"]


@pytest.fixture(scope="session")
def strict(tmp_path_factory):
    """A service with keys and tight limits."""
    limits = {"max_body_mb": 3, "max_cells": 900_000, "max_terms": 500, "queue_size": 1}
    keys = {"api_key": WRITE_KEY, "read_key": READ_KEY}
    folder = tmp_path_factory.mktemp("strict")
    with Service(folder, concurrent_fits=1, debug=False, **limits, **keys) as service:
        yield service


@pytest.fixture(scope="session")
def replica(api):
    """A second instance, of two processes, on the folder of `api`."""
    with Service(api.data_dir, workers=2) as service:
        yield service
