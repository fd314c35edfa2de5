"""Runs an export in each engine, on a table given as a dict of columns."""

import csv
import io
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa

from leastwise.export import export

_POSTGRES_TYPES = {bool: "boolean", int: "bigint", float: "float8"}


def in_sqlite(model, data, kind=""):
    columns = ", ".join(f"{quoted(name)} {kind}" for name in data)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({columns})")
        marks = ", ".join("?" * len(data))
        database.executemany(f"INSERT INTO t VALUES ({marks})", zip(*data.values(), strict=True))
        return selected(database, model)


def in_duckdb(model, data, kind=""):
    with duckdb.connect() as database:
        database.register("sent", pa.table(data))
        columns = ", ".join(f"{quoted(name)} {kind}" for name in data)
        database.execute(
            f"CREATE TABLE t ({columns})" if kind else "CREATE TABLE t AS FROM sent LIMIT 0"
        )
        database.execute("INSERT INTO t FROM sent")
        return selected(database, model)


def in_postgres(psql, model, data, kind=""):
    def kind_of(cells):
        kinds = {_POSTGRES_TYPES.get(type(cell), "text") for cell in cells if cell is not None}
        return kind or ("float8" if "float8" in kinds else kinds.pop())

    columns = ", ".join(f"{quoted(name)} {kind_of(cells)}" for name, cells in data.items())
    rows = io.StringIO()
    csv.writer(rows, lineterminator="\n").writerows(
        (0, *row) for row in zip(*data.values(), strict=True)
    )
    script = (
        f"CREATE TEMP TABLE t (_ int, {columns});\nCOPY t FROM STDIN CSV;\n{rows.getvalue()}\\.\n"
        f"SELECT COALESCE({export(model, 'sql', 'postgresql').content.decode()}, 'NaN') FROM t;"
    )
    return np.array(subprocess.check_output(psql, input=script.encode()).split(), float)


def quoted(name):
    return '"{}"'.format(name.replace('"', '""'))


def selected(database, model):
    rows = database.execute(f"SELECT {export(model, 'sql').content.decode()} FROM t").fetchall()
    return np.array(rows, float).ravel()


def in_onnx(model, data):
    content = export(model, "onnx").content
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, feed = onnxruntime.InferenceSession(content, options), {}
    for tensor in session.get_inputs():
        cells, is_text = data[tensor.name], tensor.type == "tensor(string)"
        if is_text:
            cells = ["" if cell is None else str(cell) for cell in cells]
        feed[tensor.name] = np.array(cells, object if is_text else float)[:, None]
    (predictions,) = session.run(None, feed)
    assert predictions.shape == (len(cells), 1)
    return predictions.ravel()
