"""Kernel sums in ONNX. A loop takes the vectors a few at a time, so memory grows only by rows."""

from collections.abc import Callable

import numpy as np

from leastwise.arrays import Floats
from leastwise.export.graph import Graph, Value, doubles
from leastwise.features.expressions import KernelSum, LaplaceSum

_TILE = 128
# Up to this gamma × ‖vector‖², expanding ‖a − b‖² into a matrix product loses at most 3 digits.
_LARGEST_EXPANDED = 1e3

# From a loop's body and a tile of vectors (terms, tile), their kernels (rows, tile).
Kernels = Callable[[Graph, Value], Value]


def kernel_sums(graph: Graph, function: KernelSum, terms: list[Value], zeros: Value) -> Value:
    """`zeros` (rows, 1) plus Σ dual × kernel(vector, row)."""
    kernel = function.kernel
    if not function.vectors.size:  # no vectors, or no term varies and the kernel is one number
        return graph.constant(kernel.diagonal(function.vectors) @ function.dual)
    rows = _coordinates(graph, function, graph("Concat", *terms, axis=1))

    def summed(kernels: Kernels, vectors: Floats, tile: int = _TILE) -> Value:
        return _summed(graph, kernels, vectors, function.dual, zeros, tile)

    def polynomial(body: Graph, some: Value) -> Value:
        bases = body("Sum", body("MatMul", rows, some), float(kernel.coef0))
        return body("Pow", bases, float(kernel.degree))

    if kernel.name == "poly":
        return summed(polynomial, kernel.gamma * function.vectors)

    def by_differences(body: Graph, one: Value) -> Value:
        distances = _squared_lengths(body, body("Sub", rows, body("Transpose", one)))
        return body("Exp", body("Mul", distances, -float(kernel.gamma)))

    centre = function.vectors.mean(axis=0)
    vectors = function.vectors - centre
    squares = (vectors**2).sum(axis=1)
    if kernel.gamma * squares.max() > _LARGEST_EXPANDED:
        return summed(by_differences, function.vectors, tile=1)
    # −‖a − b‖² = (a, ‖a‖², 1) · (2b, −1, −‖b‖²)
    centred = graph("Sum", rows, -centre)
    left = graph("Concat", centred, _squared_lengths(graph, centred), axis=1)
    left = graph("Pad", left, [0, 0, 0, 1], 1.0)
    right = kernel.gamma * np.column_stack([2 * vectors, -np.ones(len(vectors)), -squares])
    return summed(lambda body, some: body("Exp", body("MatMul", left, some)), right)


def laplace_sums(graph: Graph, function: LaplaceSum, point: list[Value], zeros: Value) -> Value:
    def kernels(body: Graph, some: Value) -> Value:
        distances = []
        for place, (x, cap) in enumerate(zip(point, function.caps, strict=True)):
            apart = body("Abs", body("Sub", x, body("Gather", some, [place])))
            distances.append(body("Min", apart, cap))
        return body("Exp", body("Neg", body("Sum", *distances)))

    return _summed(graph, kernels, function.landmarks, function.coefficients, zeros, _TILE)


def _summed(
    graph: Graph, kernels: Kernels, vectors: Floats, factors: Floats, zeros: Value, tile: int
) -> Value:
    body = graph.inner()
    total, some, own = body.new_name(), body.new_name(), body.new_name()
    grown = body("Add", total, body("MatMul", kernels(body, some), own))
    step = body.finish([doubles(total), doubles(some), doubles(own)], doubles(grown))
    tiles = _tiled(vectors, tile).transpose(0, 2, 1), _tiled(factors[:, None], tile)
    return graph("Scan", zeros, *tiles, body=step, num_scan_inputs=2)


def _coordinates(graph: Graph, basis: KernelSum, chosen: Value) -> Value:
    # onnxruntime would drop a Div by one number that is 1 in float32.
    rotation = np.eye(1) if basis.rotation is None and len(basis.scales) == 1 else basis.rotation
    if rotation is None:
        return graph("Sum", graph("Div", chosen, basis.scales), -basis.shift)
    return graph("Sum", graph("MatMul", chosen, rotation / basis.scales[:, None]), -basis.shift)


def _squared_lengths(graph: Graph, rows: Value) -> Value:
    return graph("ReduceSum", graph("Mul", rows, rows), [1])


def _tiled(rows: Floats, tile: int) -> Floats:
    """Rows (m, p) as (⌈m / tile⌉, tile, p), padded with zeros."""
    return np.pad(rows, ((0, -len(rows) % tile), (0, 0))).reshape(-1, tile, rows.shape[1])
