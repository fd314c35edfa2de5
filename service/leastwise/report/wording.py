"""Numbers, dates and settings as the report writes them."""

import math

from leastwise.fields import Params
from leastwise.model.model import Model

UNDEFINED = "–"
FIRST_DAY, LAST_DAY = -700_000, 2_900_000  # within the years that `datetime` can hold


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant digits, but a number of ordinary size keeps its whole part."""
    if value is None or not math.isfinite(value):
        return UNDEFINED
    text = f"{value + 0.0:,.{digits}g}"
    if "e+" in text and abs(value) < 1e10:
        text = f"{value:,.0f}"
    return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def share(value: float | None, digits: int = 4) -> str:
    """Such as R², whose rounding error would show where it is zero."""
    return number(value and round(value, 10), digits)


def p_value(value: float | None) -> str:
    return "< 0.0001" if value is not None and value < 1e-4 else number(value, 2)


def short(name: str, limit: int = 80) -> str:
    """Cut in the middle, because a term's level is at its end."""
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[-limit // 2 + 1 :]}"


def setting(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.{4 if abs(value) < 1e4 else 7}g}"
    return short(", ".join(value) if isinstance(value, list) else str(value), 200)


def settings(params: Params) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items())


def response_name(model: Model) -> str:
    """The target on the scale that was fitted."""
    name = short(model.target)
    return f"log({name})" if model.predictor.blueprint.layout.log_target else name
