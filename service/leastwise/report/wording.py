"""Numbers, dates and settings as the report writes them."""

import math
from zlib import crc32

from leastwise.algorithms.registry import APPROACHES
from leastwise.fields import Params
from leastwise.model.model import Model
from leastwise.stats.links import CountLink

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


def percent(share: float) -> str:
    """Whole, but never rounded to all or nothing."""
    if 0 < share < 0.005:
        return "< 1%"
    return f"{math.floor(share * 1000) / 10:g}%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def rounded(value: float | None, digits: int) -> str:
    """Unlike `number`, this rounds a whole part too: 18,300 for 18,262."""
    return number(value and float(f"{value:.{digits}g}"), digits)


def amount(model: Model, value: float | None, digits: int = 3) -> str:
    """A difference in the target. Between dates, it is a number of days."""
    return rounded(value, digits) + " days" * (model.target_type == "date")


def change(model: Model, value: float, largest: float) -> str:
    """With its sign, and rounded where the `largest` of its kind has its third digit."""
    if 0 < largest < math.inf:
        value = round(float(value), 2 - math.floor(math.log10(largest)))
    return "+" * bool(value > 0) + amount(model, value)


def short(name: str, limit: int = 200) -> str:
    """Cut in the middle, and marked by what was cut, so that different names stay different."""
    if len(name) <= limit:
        return name
    return f"{name[: limit // 2]}…{crc32(name.encode()):08x}…{name[-limit // 3 :]}"


def setting(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.{4 if abs(value) < 1e4 else 7}g}"
    return short(", ".join(value) if isinstance(value, list) else str(value))


def settings(params: Params) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items())


def algorithm_title(key: str) -> str:
    return APPROACHES[key].title if key in APPROACHES else short(key)  # an import may hold any


def response_name(model: Model) -> str:
    """The target on the scale that was fitted."""
    name = short(model.target)
    return f"log({name})" if model.predictor.blueprint.layout.log_target else name


def predicted_sum(model: Model) -> str:
    """What the intercept and the terms add up to."""
    exposure = model.predictor.blueprint.layout.exposure
    if isinstance(model.predictor.link, CountLink):
        return f"log({short(model.target)}{'' if exposure is None else f' / {short(exposure)}'})"
    return response_name(model)


def quantile_of(model: Model) -> float | None:
    """The share of rows that should lie below a prediction, if the model is of a quantile."""
    return getattr(model.predictor.loss, "quantile", None)
