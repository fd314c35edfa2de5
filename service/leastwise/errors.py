"""What can go wrong, and what a user is told. Only `api` turns these into HTTP statuses."""

from pydantic import BaseModel, Field


class LeastwiseError(Exception):
    """A failure whose message tells the user what is wrong, where, and what to do."""

    def __init__(self, message: str, errors: list[str] | None = None) -> None:
        super().__init__(message)
        self.errors = errors or []


class Unreadable(LeastwiseError):
    """The bytes are not in the format that they claim."""


class UnsupportedFormat(LeastwiseError):
    """The format is not one that the service reads."""


class Invalid(LeastwiseError):
    """The input is readable but wrong."""


class TooLarge(LeastwiseError):
    """The input is past a limit."""


class NotFound(LeastwiseError):
    """No such model, alias or job."""


class Conflict(LeastwiseError):
    """The change would break something that is stored."""


class Stale(LeastwiseError):
    """The alias is no longer as the request expects."""


class Unavailable(LeastwiseError):
    """The service is starting or stopping, or lacks what the work needs for now."""


class Notice(BaseModel):
    """Something that was done to the data, or that qualifies a result."""

    code: str = Field(examples=["imputed"])
    column: str | None = None
    message: str


def quote(value: object, limit: int = 60) -> str:
    """A user's name or cell for a message, cut short so that input is never echoed at length."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "…")


def quote_all(values: list[str], limit: int = 8) -> str:
    """The first few of `values` for a message."""
    rest = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(quote, values[:limit])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
