"""The first step: decide which part each column plays, and read or count the rows."""

from contextlib import suppress
from dataclasses import dataclass, replace

from leastwise.algorithms.algorithm import Approach
from leastwise.data.cluster import Runner
from leastwise.data.context import RunContext
from leastwise.data.dataset import Dataset, InMemory, count_rows
from leastwise.data.files import InFiles
from leastwise.errors import Invalid, Notice, quote, quote_all
from leastwise.features.rows import Schema, dropped_rows
from leastwise.tables.source.pieces import Piece
from leastwise.tables.source.sample import sample_table
from leastwise.tables.table import Column, Table


@dataclass(frozen=True)
class Scanned:
    schema: Schema
    dataset: Dataset
    notices: list[Notice]
    table: Table | None = None  # if one was uploaded


def scan_table(table: Table, options: Approach) -> Scanned:
    schema, notices = _choose_columns(table, options)
    rows, counts = count_rows(table, schema)
    notices = [*table.notices, *notices, *dropped_rows(counts.dropped)]
    return Scanned(schema, InMemory(counts, rows), notices, table)


def scan_source(
    pieces: list[Piece], run: Runner, options: Approach, context: RunContext
) -> Scanned:
    schema, notices = _choose_columns(sample := sample_table(pieces), options)
    for column in schema.categories:
        sample.levels(column)  # which notes the spellings that are merged
    notices = [*sample.notices, *notices]
    dataset = InFiles.count(pieces, schema, run, context)
    return Scanned(schema, dataset, notices + dropped_rows(dataset.counts.dropped))


def _choose_columns(table: Table, options: Approach) -> tuple[Schema, list[Notice]]:
    if options.target is None and "y" not in table.extras:
        raise Invalid(
            "Name the column to predict with `target`, or send `y` beside `X`. The table's "
            f"columns are {quote_all(table.names)}."
        )
    target = _numeric_column(table, options.target or "y", "target")
    weights = (
        None if options.weights is None else _numeric_column(table, options.weights, "weights")
    )
    group = (
        None if options.group is None else Column(name=table.find(options.group), type="category")
    )
    roles: dict[str, str] = {}
    exposure = (
        _numeric_column(table, options.exposed_by, "exposure") if options.exposed_by else None
    )
    by = None if options.by is None else table.category(table.find(options.by))
    parts = {"target": target, "weights": weights, "group": group, "exposure": exposure, "by": by}
    for role, column in parts.items():
        if column and roles.setdefault(column.name, role) != role:
            raise Invalid(
                f"{quote(column.name)} can't be both `{roles[column.name]}` and `{role}`."
            )

    cluster = table.category(table.find(options.clustered_by)) if options.clustered_by else None
    if cluster and roles.get(cluster.name) == "target":
        raise Invalid(f"{quote(cluster.name)} can't be both `target` and `cluster`.")

    categorical = set(map(table.find, options.categorical)) - {by.name if by else ""}
    names, notices = _feature_names(table, options, roles, categorical)
    features = [
        table.category(name) if name in categorical else table.infer(name) for name in names
    ]
    logged = list(dict.fromkeys(map(table.find, options.log)))
    numeric = {column.name for column in (*features, target) if column.type == "number"}
    if strays := [name for name in logged if name not in numeric]:
        raise Invalid(f"`log` takes numeric features or the target, not {quote_all(strays)}.")
    interactions = _interactions(table, set(names), options.interactions)
    references = _references(table, features, options.reference)
    schema = Schema(
        target, features, interactions, weights, group, logged, options.missing, cluster, references
    )
    smooth = _features_of_type(table, features, "smooth", options.smooth, ("number", "date"))
    calendar = _features_of_type(table, features, "calendar", options.calendar, ("date",))
    schema = replace(schema, smooth=smooth, calendar=calendar)
    if exposure:
        logged = [*logged, exposure.name]
        schema = replace(schema, logged=logged, exposure=exposure.name)
    if also_read := [column for column in (exposure, by) if column]:
        # In the order of the table or of `features`, which a bare X must have at a prediction.
        listed = list(map(table.find, options.features)) if options.features else table.names
        places = {name: place for place, name in enumerate(listed)}
        features = sorted(features + also_read, key=lambda own: places.get(own.name, len(listed)))
        schema = replace(schema, features=features, by=by.name if by else None)
    return schema, notices


def _features_of_type(
    table: Table, features: list[Column], option: str, wanted: list[str], types: tuple[str, ...]
) -> list[str]:
    names, type_of = (
        list(dict.fromkeys(map(table.find, wanted))),
        {c.name: c.type for c in features},
    )
    for name in (name for name in names if type_of.get(name) not in types):
        actual = f"a {type_of[name]}" if name in type_of else "not a feature"
        raise Invalid(f"`{option}` takes a {' or a '.join(types)}, and {quote(name)} is {actual}.")
    return names


def _numeric_column(table: Table, name: str, role: str) -> Column:
    column = table.infer(table.find(name))
    if column.type == "category":
        raise Invalid(
            f"`{role}` must be a numeric column, and {quote(column.name)} holds text, such as "
            f"{quote_all(sorted(table.levels(column))[:3])}."
        )
    return column


def _feature_names(
    table: Table, options: Approach, roles: dict[str, str], categorical: set[str]
) -> tuple[list[str], list[Notice]]:
    excluded = set(map(table.find, options.exclude))
    if options.clustered_by and not options.features:
        excluded.add(table.find(options.clustered_by))
    asked_for = list(dict.fromkeys(map(table.find, options.features or [])))
    for name in (*asked_for, *categorical):
        if roles.get(name, "by") != "by":
            raise Invalid(f"{quote(name)} is the `{roles[name]}`, so it can't be a feature too.")
    names, notices, unused = [], [], excluded | set(roles)
    for name in asked_for or table.names:
        if name in unused:
            continue
        if not asked_for and name not in categorical and (unusable := table.unusable(name, unused)):
            message = (
                f"{quote(name)} was left out because {unusable.reason}. "
                "Name it in `features` to use it."
            )
            notices.append(Notice(code=unusable.code, column=name, message=message))
        else:
            names.append(name)
    if not names:
        why = "".join(f" {notice.message}" for notice in notices[:3])
        raise Invalid(f"No column is left to predict from.{why}")
    return names, notices


def _interactions(table: Table, features: set[str], wanted: list[str]) -> list[tuple[str, str]]:
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for text in wanted:
        first, second = _split_pair(table, text)
        if first == second:
            raise Invalid(f"`interactions` has {quote(text)}. For a square, use degree=2.")
        if strays := [name for name in (first, second) if name not in features]:
            raise Invalid(f"`interactions` names {quote_all(strays)}, which is not a feature.")
        pairs.setdefault(frozenset((first, second)), (first, second))
    return list(pairs.values())


def _references(table: Table, features: list[Column], wanted: list[str]) -> dict[str, str]:
    """Both a column's name and a level may hold a colon, so each colon is tried."""
    categories = [column.name for column in features if column.type == "category"]
    references: dict[str, str] = {}
    for text in wanted:
        for cut in [place for place, sign in enumerate(text) if sign == ":"][:20]:
            with suppress(Invalid):
                if (name := table.find(text[:cut])) in categories:
                    break
        else:
            known = f"The categories are {quote_all(categories)}" if categories else "There is none"
            raise Invalid(
                f"`reference` takes a category and its level, as in town:York, not {quote(text)}. "
                f"{known}; `categorical` makes one of a numeric column."
            )
        if references.setdefault(name, text[cut + 1 :]) != text[cut + 1 :]:
            raise Invalid(f"`reference` has two levels of {quote(name)}. Give one.")
    return references


def _split_pair(table: Table, text: str) -> tuple[str, str]:
    """A column's own name may hold a colon, so each colon is tried."""
    fault = Invalid(f"`interactions` takes pairs such as hour:workingday, not {quote(text)}.")
    for cut in [place for place, sign in enumerate(text) if sign == ":"][:20]:
        try:
            return table.find(text[:cut]), table.find(text[cut + 1 :])
        except Invalid as error:
            fault = error
    raise fault
