"""What a model records of its request, and the option `like`, which fits again from that."""

from datetime import UTC, datetime
from typing import Any

from leastwise.algorithms.options import GeneralOptions
from leastwise.algorithms.registry import FitOptions
from leastwise.errors import Invalid, Notice, quote, quote_all
from leastwise.model.model import Model
from leastwise.model.origin import Origin, SourceFile
from leastwise.tables.read import BY_CONTENT
from leastwise.tables.source.pieces import Piece
from leastwise.tables.table import Table

# These describe one kind of file, and would misread another.
_OF_A_FORMAT = ("format", "columns", "sheet", "lines", "separator", "encoding")
_ALTERNATIVES = frozenset(("alpha", "alpha_rule"))  # one that is given replaces the other


def with_request(
    model: Model, options: FitOptions, table: Table | None, pieces: list[Piece]
) -> Model:
    """The model, with its options and the files of its `source`."""
    given, origin = set(options.model_fields_set), None
    if table is None:
        files = [
            SourceFile(name=name, size=size, modified_at=datetime.fromtimestamp(time / 1e9, UTC))
            for name, (size, time) in {piece.name: piece.stamp for piece in pieces}.items()
        ]
        origin = Origin(source=options.source, files=files)
    elif options.weights in table.extras:  # a list of weights is part of the table, as `y` is
        given.remove("weights")
    return model.model_copy(update={"request": options.model_dump(include=given), "data": origin})


def options_like(
    model: Model, given: FitOptions, has_table: bool, format: str | None
) -> dict[str, Any]:
    """The given options, and those of the model's request that can still apply.

    `format` is that of the file that was sent, if one was.
    """
    if model.request is None:
        raise Invalid(
            f"Model {model.id} was stored before requests were recorded, so it is not known which "
            "options it was given, and which were tuned or defaults. Send them once; its "
            f"`params` and `features` show what was in force. It is {model.algorithm} for "
            f"{quote(model.target)}."
        )
    own = given.model_dump(include=given.model_fields_set - {"like"})
    if model.params.get("weights") and "weights" not in model.request | own:
        raise Invalid(f"Model {model.id} was fitted with a list of `weights`. Send them again.")
    inherited: dict[str, Any] = dict(model.request)
    if has_table:
        inherited.pop("source", None)
    if not _is_same_kind(model, has_table, format):
        inherited = {name: value for name, value in inherited.items() if name not in _OF_A_FORMAT}
    if given.features and isinstance(excluded := inherited.get("exclude"), list):
        inherited["exclude"] = [name for name in excluded if name not in given.features]
    unused = _unused(inherited | own)
    if own.keys() & _ALTERNATIVES:
        unused |= _ALTERNATIVES
    return {name: value for name, value in inherited.items() if name not in unused} | own


def _is_same_kind(model: Model, has_table: bool, format: str | None) -> bool:
    if model.data is None or has_table == (model.data.source is not None):
        return False
    formats = {model.data.format, format}
    return len(formats) == 1 or (BY_CONTENT in formats and None not in formats)


def _unused(options: dict[str, Any]) -> set[str]:
    """Those that belong to another algorithm, or that the others leave with no effect."""
    try:
        approach = FitOptions(**options, like="").approach()
    except (ValueError, TypeError):  # an imported request may be anything; checking says what
        return set()
    known = {"algorithm", *GeneralOptions.model_fields, *approach.own_options()}
    return options.keys() - known


def feature_changes(earlier: Model, model: Model) -> list[Notice]:
    """The same options choose other columns when the table has changed."""
    old, new = ({own.name: own.type for own in each.features} for each in (earlier, model))
    changes = {
        "also uses": [name for name in new if name not in old],
        "does not use": [name for name in old if name not in new],
        "has another type for": [name for name in new if old.get(name, new[name]) != new[name]],
    }
    return [
        Notice(
            code="other_features",
            message=f"Unlike model {earlier.id}, this one {change} {quote_all(names)}.",
        )
        for change, names in changes.items()
        if names
    ]
