import asyncio

import pytest

from leastwise.errors import TooLarge, Unavailable
from leastwise.settings import MB
from leastwise.store.disk import Disk
from leastwise.workers.budget import Reservation, check_plan


@pytest.fixture
def holding(tmp_path):
    reservations = []

    def hold(megabytes, patience=60):
        reservations.append(Reservation(Disk(tmp_path), 100, patience))
        asyncio.run(reservations[-1].wait_for(megabytes * MB))
        return reservations[-1]

    yield hold
    for reservation in reservations:
        reservation.release()


def test_a_plan_past_the_budget_is_refused_at_once():
    with pytest.raises(TooLarge, match="LEASTWISE_MAX_MEMORY_MB"):
        check_plan(101 * MB, 100)


def test_work_that_may_not_wait_is_refused_until_there_is_room(holding):
    first = holding(70)
    for patience in (0, 0.2):
        with pytest.raises(Unavailable):
            holding(40, patience)
    asyncio.run(first.wait_for(50 * MB))
    assert holding(40, patience=0).size == 40 * MB


def test_memory_in_use_counts_even_past_the_budget(holding):
    first, second = holding(50), holding(10)
    assert not asyncio.run(second.note_use(90 * MB))
    first.release()
    with pytest.raises(Unavailable):
        holding(20, patience=0)


def test_fits_wait_for_room_but_never_for_each_other(holding, tmp_path):
    first, second = holding(40), holding(40)

    async def both_grow():
        waiting = asyncio.create_task(first.wait_for(90 * MB))
        while not any(path.read_text().endswith("1") for path in tmp_path.glob("tmp/*")):
            await asyncio.sleep(0.01)
        with pytest.raises(Unavailable):
            await second.wait_for(90 * MB)
        await waiting

    asyncio.run(both_grow())
    assert first.size == 90 * MB
