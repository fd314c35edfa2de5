import re

import pytest

from leastwise.api.stall_guard import StallGuard
from leastwise.errors import TooLarge
from leastwise.tables.limits import reading
from tests.service import expect


def test_slow_work_is_interrupted_even_within_a_regular_expression():
    def backtrack():
        with reading("CSV"):
            return re.fullmatch(r"(a+)+", "a" * 60 + "b")

    guard = StallGuard()
    with guard.watching():
        with pytest.raises(TooLarge):
            guard.run(backtrack)
        assert guard.run(sum, [1, 2]) == 3


def test_a_long_run_of_carriage_returns_is_read_quickly(api, houses):
    reply = api.send("/predict", b"\r" * 900_000 + b"area,town\r2,York", model_id=houses)
    assert expect(reply)["predictions"] == pytest.approx([14])
