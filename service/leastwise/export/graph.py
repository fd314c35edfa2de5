"""An ONNX graph, written as nested calls."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

ML_DOMAIN = "ai.onnx.ml"

Value = str  # the name of a tensor in the graph


@dataclass
class Graph:
    prefix: str  # of every name that is made up here
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _nodes: list[NodeProto] = field(default_factory=list)
    _constants: list[TensorProto] = field(default_factory=list)

    def __call__(self, operator: str, *inputs: Value | ArrayLike, **attributes: Any) -> Value:
        """Add a node with one output. Inputs that are not names become constants."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = attributes.pop("output", None) or self.new_name()
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values: ArrayLike) -> Value:
        self._constants.append(numpy_helper.from_array(np.asarray(values), self.new_name()))
        return self._constants[-1].name

    def new_name(self) -> Value:
        return f"{self.prefix}{next(self._numbers)}"

    def inner(self) -> Self:
        """The body of a loop, which may read this graph's values."""
        return type(self)(self.prefix, self._numbers)

    def finish(self, inputs: list[ValueInfoProto], output: ValueInfoProto) -> GraphProto:
        return helper.make_graph(self._nodes, self.new_name(), inputs, [output], self._constants)


def doubles(name: Value, shape: list[str | int] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)


def strings(name: Value, shape: list[str | int]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.STRING, shape)
