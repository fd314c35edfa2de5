"""Damages Arrow streams at random, and gives them to the reader that the server process runs.

    python -m benchmarks.fuzz_arrow [COUNT]

Fails if that reader raises, gives more than the stream holds, or disagrees with pyarrow.
"""

import io
import random
import sys
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.api.bodies.plain_arrow import read_plain_arrow
from leastwise.tables.limits import Limits

LIMITS = Limits(max_cells=100_000, max_bytes=2**20, max_columns=1000)
_EDGES = [0, 1, 4, 8, 127, 128, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]


def stream(table: pa.Table, **options: Any) -> bytes:
    writing = pa.ipc.IpcWriteOptions(**options)
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema, options=writing) as writer:
        writer.write(table)
    return file.getvalue()


def damaged(content: bytes, chance: random.Random) -> bytes:
    changed = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        size = chance.choice([1, 2, 4, 8])
        at = chance.randrange(len(content) // size) * size
        edge = chance.choice(_EDGES).to_bytes(8, "little")[:size]
        changed[at : at + size] = chance.choice([edge, chance.randbytes(size)])
    return bytes(changed[: chance.choice([None] * 9 + [chance.randrange(len(content))])])


def fuzz(count: int) -> int:
    """How many of the damaged streams were still read."""
    columns = {"x": [1.5, 2.5, -1], "n": np.int16([1, 2, 3]), "town": ["Leeds", "", "Zürich"]}
    whole, chance, n_read = stream(pa.table(columns)), random.Random(0), 0
    for _ in range(count):
        if (table := read_plain_arrow(content := damaged(whole, chance), LIMITS)) is None:
            continue
        n_read += 1
        ours = {name: table.series(name).to_list() for name in table.names}
        assert len(repr(ours)) < 10 * len(content), content
        with suppress(pa.ArrowException, OSError):  # it also checks fields that hold no values
            theirs = pa.ipc.open_stream(content).read_all()
            theirs.validate(full=True)
            assert repr(ours) == repr(theirs.to_pydict()), content
    return n_read


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print(f"{count:,} damaged streams, of which {fuzz(count):,} were read, with no fault")
