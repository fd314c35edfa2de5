"""Options of a `Select` that differ only in their constants, as one expression.

An ONNX graph computes every option for every row. With a model for each of thousands of groups,
it is far quicker to look up the row's constants, and compute one.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from leastwise.features.category import Category
from leastwise.features.expressions import Expression, Input, Operation, Select

_MERGEABLE = ("add", "multiply", "fill", "log")  # others need some operands to stay constant


def alike_options(select: Select) -> Iterator[tuple[list[int], Expression]]:
    """Some codes, and an expression that is right for the rows which have one of them."""
    by_shape: dict[Hashable, dict[int, Expression]] = defaultdict(dict)
    for code, option in select.options.items():
        by_shape[_shape(select.category, option)][code] = option
    for options in by_shape.values():
        yield list(options), _merged(select.category, options)


def _shape(by: Category, expression: Expression) -> Hashable:
    """A merge moves the choice by `by` inside any other, which pays only if that is the smaller."""
    match expression:
        case float():
            return None
        case Input(name):
            return name
        case Operation(name, operands) if name in _MERGEABLE:
            return name, *(_shape(by, operand) for operand in operands)
        case Select(category, options) if category.size < by.size:
            return category.column.name, *((code, _shape(by, own)) for code, own in options.items())
    return id(expression)


def _merged(by: Category, options: Mapping[int, Expression]) -> Expression:
    """All the `options` have one shape."""
    first, *others = options.values()
    if all(other == first for other in others) or isinstance(first, Input):
        return first
    if isinstance(first, float):
        return Select(by, options)
    parts = zip(*map(_parts, options.values()), strict=True)
    merged = [_merged(by, dict(zip(options, own, strict=True))) for own in parts]
    if isinstance(first, Operation):
        return Operation(first.name, tuple(merged))
    assert isinstance(first, Select)
    return Select(first.category, dict(zip(first.options, merged, strict=True)))


def _parts(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, Operation):
        return expression.operands
    assert isinstance(expression, Select)
    return tuple(expression.options.values())
