"""Options from a query, a form or JSON, checked by one model and explained in short sentences."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from leastwise.errors import Invalid, quote

Kind = TypeVar("Kind", bound=BaseModel)
Pairs = Sequence[tuple[str, str]]
Fields = Mapping[str, FieldInfo]

_MAX_FAULTS = 20
_MORE_THAN_ALL_OPTIONS = 100  # so that among the first this many, some are unknown
_EXPECTED = "Input should be "
_PLAINER = {
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "a valid string": "text",
    "a valid integer": "a whole number",
    "a valid boolean": "true or false",
    "a valid ": "a ",
}


def read_options(kind: type[Kind], pairs: Pairs, from_json: dict[str, Any]) -> Kind:
    """`pairs` are text from a query or form, where a list is a repeated key and empty is absent."""
    lists, flags = _fields_of_type(kind, list), _fields_of_type(kind, bool)
    given: dict[str, Any] = {}
    repeats: list[tuple[str, Any]] = []
    for name, text in pairs:
        if text and name in lists:
            given.setdefault(name, []).append(text)
        elif text and given.setdefault(name, text) != text:
            repeats.append((name, text))
    for name, value in from_json.items():
        if isinstance(value, bool) and name not in flags and name in kind.model_fields:
            raise Invalid(f"`{name}` can't be true or false.")
        if isinstance(value, str) and name in lists:
            value = [value]
        if name not in given:
            given[name] = value
        elif value is not None:
            repeats.append((name, value))
    if len(given) > _MORE_THAN_ALL_OPTIONS:
        given = dict(islice(given.items(), _MORE_THAN_ALL_OPTIONS))
    options = _validate(kind, given)
    for name, value in repeats[:_MAX_FAULTS]:  # "1" and 1.0 are the same value
        if getattr(_validate(kind, given | {name: value}), name) != getattr(options, name):
            both = f"{quote(given[name])} and {quote(value)}"
            raise Invalid(f"`{name}` is given twice, as {both}. Give it once.")
    return options


def refuse_other_options(pairs: Pairs, *known: str) -> None:
    """For a route whose query FastAPI reads, since it would ignore the rest."""
    for name, _ in pairs:
        if name not in known:
            advice = f"Use `{'`, `'.join(known)}`." if known else "Leave it out."
            raise Invalid(f"There is no option {quote(name)}. {advice}")
    for name, text in dict(pairs).items():
        if any(other == name and value != text for other, value in pairs):
            raise Invalid(f"`{name}` is given twice, with different values. Give it once.")


def explain(faults: Iterable[Mapping[str, Any]], known: Fields | None = None) -> Invalid:
    """One sentence an option, however many branches its type has."""
    by_option: dict[str, list[Mapping[str, Any]]] = {}
    for fault in faults:
        by_option.setdefault(str(fault["loc"][0]) if fault["loc"] else "", []).append(fault)
    sentences = [_sentence(*item, known or {}) for item in islice(by_option.items(), _MAX_FAULTS)]
    return Invalid(" ".join(sentences[:3]), sentences if len(sentences) > 1 else None)


def _validate(kind: type[Kind], given: dict[str, Any]) -> Kind:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise explain(error.errors(include_url=False), kind.model_fields) from None


def _sentence(name: str, faults: list[Mapping[str, Any]], known: Fields) -> str:
    first = faults[0]
    if first["type"] == "extra_forbidden":
        spellings = {option.lower(): option for option in known}
        close = difflib.get_close_matches(name[:60].lower(), spellings, 1)
        advice = f"Did you mean `{spellings[close[0]]}`?" if close else "/docs lists the options."
        return f"There is no option {quote(name)}. {advice}"
    if first["type"] == "missing":
        return f"`{name}` is required."
    if not name:
        return f"{first['msg'].removeprefix('Value error, ')}."
    if first["type"] == "string_pattern_mismatch" and name in known:
        return f"`{name}` can't be {quote(first['input'])}. {known[name].description}"
    if not first["msg"].startswith(_EXPECTED):
        return f"`{name}` can't be {quote(first['input'])}: {first['msg'][:200]}."
    in_list = any(isinstance(step, int) for step in first["loc"])
    allowed = " or ".join(dict.fromkeys(_expectation(fault) for fault in faults[:_MAX_FAULTS]))
    return f"{'Each of ' * in_list}`{name}` must be {allowed}, not {quote(first['input'])}."


def _expectation(fault: Mapping[str, Any]) -> str:
    if limit := fault.get("ctx", {}).get("le"):
        return f"at most {limit:g}"  # pydantic would spell out all the digits of 1e150
    words: str = fault["msg"].removeprefix(_EXPECTED)
    if fault["type"] != "literal_error":
        words = words.partition(", ")[0]
    for phrase, plainer in _PLAINER.items():
        words = words.replace(phrase, plainer)
    return words


@cache
def _fields_of_type(kind: type[BaseModel], wanted: type) -> frozenset[str]:
    return frozenset(
        name for name, field in kind.model_fields.items() if _may_be(field.annotation, wanted)
    )


def _may_be(annotation: Any, wanted: type) -> bool:
    if wanted in (annotation, get_origin(annotation)):
        return True
    return any(_may_be(branch, wanted) for branch in get_args(annotation))
