"""Findings and warnings as the report shows them, with each option marked so that it copies."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from leastwise.stats.diagnostics import Finding

_TITLES = {
    "leakage": "The answer is in the table",
    "overfit": "It has learned noise",
    "underfit": "It is held back",
    "clustered": "Rows of one group err alike",
    "nonlinear": "It misses a pattern",
    "heteroscedastic": "Some rows are harder to predict",
    "autocorrelated": "Neighbouring rows err alike",
    "non_normal": "Big misses are common",
    "outliers": "A few rows stand out",
    "collinear": "Columns overlap",
}
_OPTION = r"`\w+`|\b[a-zA-Z_]+=[\w:]+(?:\.\d+)?"


def title_of(finding: Finding) -> str:
    return _TITLES.get(finding.code, finding.code.replace("_", " ").capitalize())


def message_of(finding: Finding) -> Markup:
    """No pattern can tell where a column's name ends, but the advice's own options do."""
    settings = [
        f"{name}={value}"
        for advice in finding.advice
        for name, values in advice.options.items()
        if isinstance(values, list)
        for value in values
    ]
    return with_code(finding.message, settings)


def with_code(message: str, settings: Iterable[str] = ()) -> Markup:
    exact = map(re.escape, sorted(settings, key=len, reverse=True))
    parts = re.split(f"({'|'.join([*exact, _OPTION])})", message)  # every other part is an option
    return Markup().join(
        Markup("<code>{}</code>").format(re.sub(r"^`(\w+)`$", r"\1", part))
        if place % 2
        else escape(part)
        for place, part in enumerate(parts)
    )
