from concurrent.futures import ThreadPoolExecutor

import pytest

from leastwise.errors import TooLarge, Unavailable
from leastwise.settings import MB
from leastwise.store.disk import Disk
from leastwise.workers.budget import Reservation
from tests.service import until


@pytest.fixture
def holding(tmp_path):
    reservations = []

    def hold(megabytes, patience=60):
        reservations.append(Reservation(Disk(tmp_path), 100, patience))
        reservations[-1].resize(megabytes * MB)
        return reservations[-1]

    yield hold
    for reservation in reservations:
        reservation.release()


def test_more_than_the_budget_is_refused_at_once(holding):
    with pytest.raises(TooLarge, match="LEASTWISE_MAX_MEMORY_MB"):
        holding(101)


def test_work_that_may_not_wait_is_refused_until_there_is_room(holding):
    first = holding(70)
    for patience in (0, 0.2):
        with pytest.raises(Unavailable):
            holding(40, patience)
    first.resize(50 * MB)
    assert holding(40, patience=0).size == 40 * MB


def test_fits_wait_for_room_but_never_for_each_other(holding, tmp_path):
    first, second = holding(40), holding(40)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(first.resize, 90 * MB)
        until(lambda: any(path.read_text().endswith("1") for path in tmp_path.glob("tmp/*")))
        with pytest.raises(Unavailable):
            second.resize(90 * MB)
        waiting.result()
    assert first.size == 90 * MB
