"""Field types for the parts of a model that are stored as JSON."""

import math
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema

from leastwise.arrays import Floats, writable

_NUMBER_TYPES = (float, int, np.number)


class Stored(BaseModel):
    """A part of a stored model. It may come from an import, so nothing in it is taken on trust."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def require(condition: object, fault: str) -> None:
    """For validators, which report a fault by raising ValueError."""
    if not condition:
        raise ValueError(fault)


def optional(description: str) -> Any:
    """A field that is left out of the JSON where it does not apply."""
    return Field(None, description=description, exclude_if=_is_none)


def _is_none(value: object) -> bool:
    return value is None


def _finite_array(value: Any, dimensions: int) -> Floats:
    array = np.asarray(value)
    if array.size == 0 and array.ndim < dimensions:
        array = array.reshape(0, 0)
    require(array.dtype.kind in "fiu" and array.ndim == dimensions, "not an array of numbers")
    require(np.isfinite(array).all(), "not all finite")
    return writable(array)


def _finite_or_none(value: Any) -> float | None:
    if type(value) is not float:  # asked first, since a model of many groups has very many
        if value is None:
            return None
        require(isinstance(value, _NUMBER_TYPES), "not a number")
    return float(value) if abs(value) < math.inf else None


_NUMBERS = {"type": "array", "items": {"type": "number"}}

Vector = Annotated[
    Floats, PlainValidator(partial(_finite_array, dimensions=1)), WithJsonSchema(_NUMBERS)
]
Matrix = Annotated[
    Floats,
    PlainValidator(partial(_finite_array, dimensions=2)),
    WithJsonSchema({"type": "array", "items": _NUMBERS}),
]
# A statistic that is undefined is null.
Statistic = Annotated[
    float | None,
    BeforeValidator(_finite_or_none),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "null"}]}),
]
Params = dict[str, bool | int | float | str | list[str] | None]
