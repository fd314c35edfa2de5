"""A model as an ONNX graph in float64, from raw columns to predictions.

It uses plain operators, because onnxruntime's regressors and imputer are float32 only. Constants
are added by Sum, because it drops an Add or Sub of one number that would be zero in float32.
"""

from functools import partial, reduce

import numpy as np
from onnx import helper

from leastwise import __version__
from leastwise.errors import Invalid
from leastwise.features.blueprint import Blueprint
from leastwise.features.layout import Category, Layout
from leastwise.models.export.graph import ML_DOMAIN, Graph, Value, doubles, strings
from leastwise.models.export.levels import spellings
from leastwise.models.export.onnx_kernels import kernel_sums
from leastwise.models.model import Model
from leastwise.models.predictor import Linear, Predictor

IR_VERSION = 8
OPSETS = {"": 17, ML_DOMAIN: 2}

_COLUMN: list[str | int] = ["rows", 1]


def to_onnx(model: Model) -> bytes:
    layout = model.predictor.blueprint.layout
    if "" in layout.order:
        raise Invalid("An ONNX input needs a name, and a column has none. Name it and fit again.")
    output = "predictions"  # every other name starts with it, so none can be a column's
    while any(name.startswith(output) for name in layout.order):
        output = "_" + output
    graph = Graph(output + "/")
    graph("Identity", _predictions(graph, model.predictor), output=output)
    inputs = [
        (strings if column.type == "category" else doubles)(column.name, _COLUMN)
        for column in layout.columns
    ]
    file = helper.make_model(
        graph.finish(inputs, doubles(output, _COLUMN)),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="leastwise",
        producer_version=__version__,
    )
    helper.set_model_props(file, {"model_id": model.id, "target": model.target})
    return bytes(file.SerializeToString())


def _predictions(graph: Graph, predictor: Predictor) -> Value:
    layout, function = predictor.blueprint.layout, predictor.function
    numbers = [_scaled_numbers(graph, predictor.blueprint)] if layout.numbers else []
    codes = [_codes(graph, category) for category in layout.categories]
    # Each of these is (rows, 1): zero, or NaN for a row that the service would refuse.
    checks = [graph("ReduceSum", _zero_if_finite(graph, part), [1]) for part in numbers]
    checks += [
        graph("Gather", np.append(np.zeros(category.size), np.nan), own)
        for category, own in zip(layout.categories, codes, strict=True)
    ]
    zeros = graph("Sum", *checks)
    parts = [graph("Sum", zeros, function.intercept)]
    if not isinstance(function, Linear):
        if function.vectors.size:
            design = _design(graph, layout, numbers, codes)
            parts.append(kernel_sums(graph, function, design, zeros))
        elif len(function.dual):  # no term varies, so the kernel is one number
            constant = function.kernel.diagonal(function.vectors) @ function.dual
            parts.append(graph.constant(constant))
    elif layout.width:
        design = _design(graph, layout, numbers, codes)
        parts.append(graph("MatMul", design, function.weights[: layout.width, None]))
    if layout.grouped:
        parts.append(graph("Gather", predictor.group_effects, codes[-1]))
    total = graph("Sum", *parts)
    if layout.log_target:
        total = graph("Exp", total)
    return graph("Add", total, _zero_if_finite(graph, total))


def _scaled_numbers(graph: Graph, blueprint: Blueprint) -> Value:
    layout = blueprint.layout
    names = [column.name for column in layout.numbers]
    values = sent = graph("Concat", *names, axis=1)
    if set(layout.logged) & set(names):
        columns = [graph("Log", name) if name in layout.logged else name for name in names]
        values = graph("Concat", *columns, axis=1)
    if any(blueprint.imputed):
        is_filled = graph("And", graph("IsNaN", sent), blueprint.imputed)
        values = graph("Where", is_filled, blueprint.means, values)
    return graph("Mul", graph("Sum", values, -blueprint.centres), blueprint.factors)


def _codes(graph: Graph, category: Category) -> Value:
    """An unseen level has the code after the last."""
    codes = spellings(category)
    return graph(
        "LabelEncoder",
        category.column.name,
        domain=ML_DOMAIN,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=category.size,
    )


def _design(graph: Graph, layout: Layout, numbers: list[Value], codes: list[Value]) -> Value:
    blocks = numbers + [
        graph("Where", graph("Equal", own, np.arange(category.size)), 1.0, 0.0)
        for category, own in zip(layout.dense_categories, codes, strict=False)
    ]
    design = graph("Concat", *blocks, axis=1)
    if not layout.has_products:
        return design
    starts = layout.offsets - layout.offsets[0] + len(layout.numbers)
    factors = [
        [*term.numbers, *(starts[place] + code for place, code in term.levels)]
        for term in layout.terms[: layout.width]
    ]
    return _products(graph, design, factors)


def _products(graph: Graph, matrix: Value, factors: list[list[int]]) -> Value:
    """For each list in `factors`, the product of those columns of the matrix."""
    with_ones = graph("Pad", matrix, [0, 0, 0, 1], 1.0)
    longest = max(map(len, factors))
    padded = np.array([own + [-1] * (longest - len(own)) for own in factors])
    return reduce(
        partial(graph, "Mul"), (graph("Gather", with_ones, at, axis=1) for at in padded.T)
    )


def _zero_if_finite(graph: Graph, values: Value) -> Value:
    return graph("Sub", values, values)
