"""What a user may ask of a prediction or an evaluation, however the request arrives."""

from typing import Literal

from pydantic import Field

from leastwise.data.options import Options, SourceOption, option
from leastwise.tables.options import Names


class ModelOptions(Options):
    model_id: str = Field(description="A model's id, or an alias.", max_length=200)
    unseen: Literal["error", "average"] = option(
        "error",
        "What to do with a new category, or a gap in a column that had none. Default: error.",
    )


class PredictOptions(ModelOptions, SourceOption):
    keeps_every_row = True

    interval: float | None = option(None, "Add intervals of this coverage.", gt=0, lt=1)
    interval_type: Literal["prediction", "confidence"] = option(
        "prediction", "An interval for a new row, or for the mean. Default: prediction."
    )
    weights: str | None = option(
        None,
        "A column of row weights, for intervals. Default: the model's own, if the table has it.",
    )
    solve_for: str | None = option(
        None, "Find the value of this numeric feature that gives each row's target."
    )
    explain: bool = option(False, "Add each column's contribution, for linear models and gam.")
    keep: Names | None = option(None, "Columns to copy beside the predictions.")
    on_error: Literal["fail", "null"] = option(
        "fail", "Whether a row that can't be predicted fails them all, or gets null. Default: fail."
    )


class InspectOptions(Options):
    model_id: str | None = option(
        None, "Compare each column with this model's training rows, for drift.", max_length=200
    )


class EvaluateOptions(ModelOptions, SourceOption):
    target: str | None = option(None, "The column of true values. Default: the model's target.")
    weights: str | None = option(
        None, "A column of row weights. Default: the model's own, if the table has it."
    )
    residuals: bool = option(False, "Add each row's actual minus predicted value.")
    against: str | None = option(
        None, "Another model's id or alias, to compare with on the same rows.", max_length=200
    )
    by: str | None = option(None, "Add metrics for each value of this column.")
    interval: float | None = option(
        None, "Add the share of rows within their prediction interval of this level.", gt=0, lt=1
    )
