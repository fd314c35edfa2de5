"""Something to try next, in words and as options that a client can apply."""

from pydantic import Field

from leastwise.fields import Params, Stored


class Advice(Stored):
    text: str
    options: Params = Field(
        description="To merge into the fit's request. A list adds to the one that is there, and "
        "null takes an option out. Empty if only the user can choose the values."
    )


def advise(text: str, **options: bool | float | str | list[str] | None) -> Advice:
    return Advice(text=text, options=options)
