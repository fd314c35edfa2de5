"""The options that say which rows a request is about."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator

from leastwise.tables.options import ReadOptions


def option(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Options(ReadOptions):
    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        if isinstance(given, dict) and None in given.values():
            known = cls.model_fields
            return {k: v for k, v in given.items() if v is not None or k not in known}
        return given


class SourceOption(Options):
    source: str | None = option(
        None, "In place of a table: a path or glob of Parquet or CSV files under the source root."
    )


class SplitOptions(Options):
    test_size: float | None = option(None, "The share of rows to hold out.", gt=0, lt=1)
    cv: int | None = option(
        None,
        "Folds for out-of-fold metrics; 0 for none. Default: 5, of which a costly fit with nothing "
        "to tune runs only the last.",
        ge=0,
        le=1000,
    )
    cv_strategy: Literal["shuffle", "time", "group"] | None = option(
        None,
        "How folds and the hold-out are drawn. Default: time if the rows are in the order of a "
        "date feature, else shuffle.",
    )
    group: str | None = option(None, "For cv_strategy=group: the column that names the groups.")
    seed: int = option(0, "Seeds every random choice. Default: 0.", ge=0, lt=2**53)
