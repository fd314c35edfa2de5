"""The server process's own reading of Arrow, against the general reader."""

import io

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from benchmarks.fuzz_arrow import LIMITS, fuzz, stream
from leastwise.api.bodies.plain_arrow import read_plain_arrow
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_table
from leastwise.tables.table import Column
from tests.service import expect, refusal

ARROW = "application/vnd.apache.arrow.stream"
NUMBERS = ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]


@pytest.mark.parametrize("n_rows", [1, 7, 300])
def test_it_agrees_with_the_general_reader(n_rows):
    values = np.random.default_rng(0).normal(size=n_rows) * 30
    numbers = {kind: (abs(values) if "u" in kind else values).astype(kind) for kind in NUMBERS}
    words = [["Leeds", " York", "", "Zürich", "1.0"][row % 5] for row in range(n_rows)]
    texts = {"text": pa.array(words), "large": pa.array(words, pa.large_string())}
    columns = [Column(name=name, type="number") for name in NUMBERS[::-1]]
    levels = {"Leeds": 0, "York": 1, "Zürich": 2, "1": 3, "3": 4}
    pl.DataFrame(numbers).write_ipc_stream(by_polars := io.BytesIO())
    for content in (stream(pa.table(numbers | texts)), by_polars.getvalue()):
        plain = read_plain_arrow(content, LIMITS)
        general = read_table(content, "arrow", ReadOptions(), LIMITS)
        assert (plain.names, plain.n_rows) == (general.names, general.n_rows)
        np.testing.assert_array_equal(plain.numbers(columns), general.numbers(columns))
        for name in plain.names:
            category = Column(name=name, type="category")
            assert list(plain.codes(category, levels)) == list(general.codes(category, levels))
            assert plain.sent_values(name) == general.sent_values(name)
            assert plain.kept(name).equals(general.kept(name), check_dtypes=True)


@pytest.mark.parametrize(
    "content",
    [
        stream(pa.table({"a": [1.0, None]})),
        stream(pa.table({"a": pa.array(["x"]).dictionary_encode()})),
        stream(pa.table({"a": pa.array([1], pa.date32())})),
        stream(pa.table({"a": [[1]]})),
        stream(pa.table({"a": pa.chunked_array([[1], [2]])})),
        stream(pa.table([[1], [2]], ["a", "a"])),
        stream(pa.table({"a": np.zeros(LIMITS.max_cells + 1, np.int8)})),
        stream(pa.table({"a": [1.0]}), compression="zstd"),
        stream(pa.table({"a": [1.0]}))[:-12],
    ],
    ids=range(9),
)
def test_anything_else_is_left_to_a_worker(content):
    assert read_plain_arrow(content, LIMITS) is None


def test_damaged_streams_neither_raise_nor_swell():
    assert fuzz(2000) > 0


def test_the_service_answers_alike_either_way(api, houses):
    def send(area, **options):
        content = stream(pa.table({"area": [area], "town": ["York"]}), **options)
        return api.send("/predict", content, ARROW, model_id=houses, keep="town")

    assert expect(send(2.0)) == expect(send(2.0, compression="zstd"))
    assert refusal(send(np.inf)) == refusal(send(np.inf, compression="zstd"))


def test_a_models_gap_code_is_a_gap_here_too():
    table = read_plain_arrow(stream(pa.table({"a": [1.5, -999.0]})), LIMITS)
    numbers = table.numbers([Column(name="a", type="number", gaps=("-999",))])
    np.testing.assert_array_equal(numbers, [[1.5], [np.nan]])
