"""Something to try next, in words and as options that a client can apply."""

from typing import NamedTuple

from pydantic import Field

from leastwise.fields import Params, Stored


class Advice(Stored):
    text: str = Field(description="A short imperative in plain words, fit for a button.")
    options: Params = Field(
        description="To merge into the fit's request. A list adds to the one that is there, and "
        "null removes an option. Empty if only the user can choose the values."
    )


class Suggestion(NamedTuple):
    """Advice that is not yet checked against the request."""

    text: str
    phrase: str  # for a finding's message, after "Try". It names the option.
    options: Params


def suggest(
    text: str, phrase: str | None = None, **options: bool | float | str | list[str] | None
) -> Suggestion:
    settings = (
        f"{name}={str(one).lower() if isinstance(one, bool) else one}"
        for name, value in options.items()
        for one in (value if isinstance(value, list) else [value])
    )
    return Suggestion(text, phrase or " and ".join(settings), options)


RIDGE = suggest("Shrink the coefficients with ridge", algorithm="ridge")
COMPARE = suggest("Compare several algorithms", algorithm="auto")
