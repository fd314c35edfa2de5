"""The options of a fit that every algorithm takes, and those that several share."""

from typing import Annotated, Literal

from pydantic import Field

from leastwise.data.options import SourceOption, SplitOptions, option
from leastwise.tables.options import Names

Tuned = Literal["auto"]
AboveZero = Annotated[float, Field(gt=0, le=1e150)]
NotNegative = Annotated[float, Field(ge=0, le=1e150)]

MaxIter = Annotated[
    int | None, Field(description="the most iterations, or epochs of descent.", ge=1, le=10**9)
]
Tolerance = Annotated[NotNegative | None, Field(description="when the solver stops.")]
Positive = Annotated[bool, Field(description="no negative numeric coefficient.")]

# The general options that say what terms to make of the columns. gam decides that for itself.
SHAPING = ("degree", "smooth", "calendar", "pca", "fit_intercept", "standardize")


class GeneralOptions(SplitOptions, SourceOption):
    target: str | None = option(None, "The column to predict. Default: y, beside X.")
    name: str | None = option(None, "A label for the model.", max_length=200)
    features: Names | None = option(None, "The columns to use. Default: all that are usable.")
    exclude: Names = option([], "Columns to leave out.")
    by: str | None = option(None, "Fit a model for each value of this column, such as each store.")
    categorical: Names = option([], "Numeric columns to treat as categories.")
    reference: Names = option(
        [], "The level that a category's others are compared with, such as town:York."
    )
    missing: Literal["impute", "drop", "error"] = option(
        "impute", "What to do with a gap in a feature. Default: impute."
    )
    max_levels: int | None = option(
        None,
        "The most levels of a category that get a term of their own; rarer ones share one. "
        "Default: all, unless there are over 1,000 and the fit would be slow.",
        ge=1,
        le=10**9,
    )
    weights: str | None = option(None, "A column of row weights. A zero drops the row.")
    log: Names = option([], "Columns to replace by their logarithm; the target may be one.")
    degree: Annotated[int, Field(ge=1, le=30)] | Tuned | None = option(
        None, "The degree of the polynomial in the numeric columns, or auto. Default: 1."
    )
    interactions: Names = option([], "Pairs of columns to multiply, such as hour:workingday.")
    smooth: Names = option([], "Numeric or date columns that get a curve in place of a line.")
    calendar: Names = option([], "Date columns that also get weekday, season and hour terms.")
    pca: float | None = option(
        None, "Fit on principal components: a count, or below 1 a share of variance.", gt=0
    )
    fit_intercept: bool = option(True, "Fit an intercept, never penalised. Default: true.")
    standardize: bool = option(
        True, "Let penalties and kernels see centred, scaled terms. Default: true."
    )
    diagnostics: bool = option(True, "Check the fit and keep a report sample. Default: true.")

    def faults(self) -> dict[str, bool]:
        """What could be wrong with the options together, and whether it is."""
        return {
            "`cv` is 0 for no folds, or at least 2": self.cv == 1,
            "`group` and cv_strategy=group go together; give both or neither": (
                (self.group is None) == (self.cv_strategy == "group")
            ),
            "`pca` is a whole number of components, or a share below 1": (
                self.pca is not None and self.pca > 1 and not self.pca.is_integer()
            ),
            "`features` is empty; name a column, or leave it out": self.features == [],
        }


def positive_faults(options: GeneralOptions, positive: bool) -> dict[str, bool]:
    return {
        "`positive` can't go with `pca`: a component has no sign of its own": (
            positive and options.pca is not None
        ),
        "`positive` can't go with a `degree` above 1: signs of powers say nothing of the curve": (
            positive and options.degree not in (None, 1)
        ),
        "`positive` can't go with `smooth`: a spline may fall wherever the rows do": (
            positive and bool(options.smooth)
        ),
    }


def given_or(value: float | str | None, default: float) -> float:
    return value if isinstance(value, int | float) else default
