"""A model as an ONNX graph in float64, from raw columns to predictions.

It uses plain operators, because onnxruntime's regressors and imputer are float32 only. Constants
are added by Sum, because it drops an Add or Sub of one number that would be zero in float32.
"""

from functools import cache, partial, reduce

import numpy as np
from onnx import TensorProto, helper

from leastwise import __version__
from leastwise.errors import Invalid
from leastwise.export.alike import alike_options
from leastwise.export.graph import ML_DOMAIN, Graph, Value, doubles, strings
from leastwise.export.levels import spellings
from leastwise.export.onnx_kernels import kernel_sums, laplace_sums
from leastwise.features.category import Category
from leastwise.features.expressions import (
    Expression,
    Input,
    KernelSum,
    LaplaceSum,
    Lookup,
    Operation,
    Select,
    Side,
)
from leastwise.features.layout import Layout
from leastwise.model.model import Model
from leastwise.model.predictor import Predictor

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
    blueprint, layout = predictor.blueprint, predictor.blueprint.layout
    renderer = _Renderer(graph, layout)
    filled = map(blueprint.number_expressions().filled, range(len(layout.numbers)))
    numbers = [graph("Concat", *map(renderer.render, filled), axis=1)] if layout.numbers else []
    # Each of these is (rows, 1): zero, or NaN for a row that the service would refuse.
    checks = [graph("ReduceSum", _zero_if_finite(graph, part), [1]) for part in numbers]
    for category in layout.categories:
        table = np.append(np.zeros(category.size), np.nan)
        checks.append(graph("Gather", table, renderer.codes[category.column.name]))
    renderer.zeros = graph("Sum", *checks)
    total = graph("Sum", renderer.zeros, renderer.render(predictor.expression()))
    return graph("Add", total, _zero_if_finite(graph, total))


class _Renderer:
    """Each expression becomes a (rows, 1) tensor, or a scalar if it is a constant."""

    zeros: Value  # (rows, 1)

    def __init__(self, graph: Graph, layout: Layout) -> None:
        self.graph, categories = graph, layout.categories
        self._gap_codes = {column.name: column.gap_codes for column in layout.numbers}
        self.codes = {category.column.name: _codes(graph, category) for category in categories}
        self.render = cache(self._render)
        self._locate = cache(self._slot_and_share)

    def _render(self, expression: Expression) -> Value:
        graph, render = self.graph, self.render
        match expression:
            case Input(name):
                value = name
                for code in self._gap_codes[name]:
                    value = graph("Where", graph("Equal", name, code), np.nan, value)
                return value
            case Operation("add", operands):
                return graph("Sum", *map(render, operands))
            case Operation("multiply", operands):
                ordered = sorted(operands, key=lambda one: isinstance(one, float))
                factors = (factor for operand in ordered for factor in _kept_factors(operand))
                return reduce(partial(graph, "Mul"), map(render, factors))
            case Operation("fill", (Operation("log", (sent,)) | sent as usual, default)):
                return graph("Where", graph("IsNaN", render(sent)), render(default), render(usual))
            case Operation("floor", (operand,)):  # older runtimes have Floor only for float32
                nearest = graph("Round", render(operand))
                too_high = graph("Greater", nearest, render(operand))
                return graph("Sub", nearest, graph("Cast", too_high, to=TensorProto.DOUBLE))
            case Operation("mod", operands):
                return graph("Mod", *map(render, operands), fmod=1)
            case Operation(name, operands):
                return graph(name.title(), *map(render, operands))
            case Select():
                return self._select(expression)
            case Lookup():
                return self._lookup(expression)
            case LaplaceSum(point):
                return laplace_sums(graph, expression, list(map(render, point)), self.zeros)
            case KernelSum():
                terms = [render(term) for term in expression.terms]
                return kernel_sums(graph, expression, terms, self.zeros)
        return graph.constant(float(expression))

    def _lookup(self, lookup: Lookup) -> Value:
        graph, values = self.graph, lookup.values
        table = graph.constant(np.pad(values, (0, 1)).ravel())  # so that every slot has a next
        strides = np.cumprod([1, *(size + 1 for size in values.shape[:0:-1])])[::-1]
        located = list(map(self._locate, lookup.sides))
        starts = (graph("Mul", slot, n) for (slot, _), n in zip(located, strides, strict=True))
        start = reduce(partial(graph, "Add"), starts)

        def blended(side: int, offset: int) -> Value:
            if side == len(located):
                return graph("Gather", table, graph("Add", start, offset))
            near, share = blended(side + 1, offset), located[side][1]
            if share is None:
                return near
            rise = graph("Sub", blended(side + 1, offset + strides[side]), near)
            return graph("Add", near, graph("Mul", share, rise))

        return blended(0, 0)

    def _slot_and_share(self, side: Side) -> tuple[Value, Value | None]:
        """Each row lies that share of the way from its slot to the next."""
        graph, knots, x = self.graph, side.knots, self.render(side.x)
        count = partial(graph, "Cast", to=TensorProto.INT64)
        if side.discrete:
            slots = np.zeros(int(knots[-1]) + 2, np.int64)
            slots[knots.astype(np.int64)] = np.arange(1, len(knots) + 1)
            whole = graph("Where", graph("IsNaN", x), 0.0, x)
            slot, share = (
                graph("Gather", slots, graph("Clip", count(whole), 0, len(slots) - 1)),
                None,
            )
        else:
            x = graph("Clip", x, knots[0], knots[-1])
            slot = graph("ReduceSum", count(graph("GreaterOrEqual", x, knots[None])), [1])
            starts, widths = np.append(0, knots), np.concatenate([[1], np.diff(knots), [1]])
            past = graph("Sub", x, graph("Gather", starts, slot))
            share = graph("Div", past, graph("Gather", widths, slot))
        if side.cell is None:
            return slot, share
        is_gap = graph("IsNaN", self.render(side.cell))
        return graph("Where", is_gap, 0, slot), share and graph("Where", is_gap, 0.0, share)

    def _select(self, select: Select) -> Value:
        graph, codes, options = self.graph, self.codes[select.category.column.name], select.options
        if len(options) != 1 and all(isinstance(option, float) for option in options.values()):
            table = [options.get(code, 0.0) for code in range(select.category.size + 1)]
            return graph("Gather", np.array(table), codes)
        chosen = []
        for own, option in alike_options(select):
            if len(own) == 1:
                is_own = graph("Equal", codes, own[0])
            else:
                marks = np.isin(np.arange(select.category.size + 1), own).astype(np.int64)
                is_own = graph("Equal", graph("Gather", marks, codes), 1)
            chosen.append(graph("Where", is_own, self.render(option), 0.0))
        return graph("Sum", *chosen)


def _kept_factors(factor: Expression) -> list[Expression]:
    """onnxruntime would drop a Mul by a number that is 1 in float32, so that is split in two.

    The halves must come last in a product, or it would multiply them together again.
    """
    return [2 * factor, 0.5] if isinstance(factor, float) and abs(factor - 1) < 1e-6 else [factor]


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


def _zero_if_finite(graph: Graph, values: Value) -> Value:
    return graph("Sub", values, values)
