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


class PredictOptions(ModelOptions):
    keeps_every_row = True

    interval: float | None = option(None, "Add intervals of this coverage.", gt=0, lt=1)
    interval_type: Literal["prediction", "confidence"] = option(
        "prediction", "An interval for a new row, or for the mean. Default: prediction."
    )
    explain: bool = option(False, "Add each column's contribution. Linear models only.")
    keep: Names | None = option(None, "Columns to copy beside the predictions.")


class EvaluateOptions(ModelOptions, SourceOption):
    target: str | None = option(None, "The column of true values. Default: the model's target.")
    weights: str | None = option(None, "A column of row weights. A zero drops the row.")
    residuals: bool = option(False, "Add each row's actual minus predicted value.")
