"""What a user may ask of a fit, a prediction or an evaluation, however the request arrives."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from leastwise.fields import require
from leastwise.tables.options import Names, ReadOptions

AlgorithmName = Literal["ols", "gd", "ridge", "lasso", "elastic_net", "huber", "svr", "auto"]
Auto = Literal["auto"]
Positive = Annotated[float, Field(gt=0, le=1e150)]
NotNegative = Annotated[float, Field(ge=0, le=1e150)]

_ITERATIVE = ("max_iter", "tol")
_PENALISED = ("alpha", "alpha_rule")
OWN_OPTIONS: dict[str, tuple[str, ...]] = {
    "ols": ("positive", "covariance"),
    "gd": ("method", "learning_rate", "decay", "batch_size", *_ITERATIVE),
    "ridge": _PENALISED,
    "lasso": (*_PENALISED, "positive", *_ITERATIVE),
    "elastic_net": (*_PENALISED, "l1_ratio", "positive", *_ITERATIVE),
    "huber": ("threshold", *_ITERATIVE),
    "svr": ("kernel", "C", "epsilon", "gamma", "kernel_degree", "coef0", "max_rows", *_ITERATIVE),
    "auto": (),
}


def _option(default: Any, description: str, **limits: Any) -> Any:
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
    source: str | None = _option(
        None, "In place of a table: a path or glob of Parquet or CSV files under the source root."
    )


class FitOptions(SourceOption):
    algorithm: AlgorithmName = _option("ols", "How to fit. Default: ols.")
    target: str | None = _option(None, "The column to predict. Default: y, beside X.")
    name: str | None = _option(None, "A label for the model.", max_length=200)
    features: Names | None = _option(None, "The columns to use. Default: all that are usable.")
    exclude: Names = _option([], "Columns to leave out.")
    categorical: Names = _option([], "Numeric columns to treat as categories.")
    missing: Literal["impute", "drop", "error"] = _option(
        "impute", "What to do with a gap in a feature. Default: impute."
    )
    max_levels: int | None = _option(
        None,
        "The most levels of a category that get a term of their own; rarer ones share one. "
        "Default: all, unless there are over 1,000 and the fit would be slow.",
        ge=1,
        le=10**9,
    )
    weights: str | None = _option(None, "A column of row weights. A zero drops the row.")
    log: Names = _option([], "Columns to replace by their logarithm; the target may be one.")
    degree: Annotated[int, Field(ge=1, le=30)] | Auto | None = _option(
        None, "The degree of the polynomial in the numeric columns, or auto. Default: 1."
    )
    interactions: Names = _option([], "Pairs of columns to multiply, such as hour:workingday.")
    pca: float | None = _option(
        None, "Fit on principal components: a count, or below 1 a share of variance.", gt=0
    )
    fit_intercept: bool = _option(True, "Fit an intercept, never penalised. Default: true.")
    standardize: bool = _option(
        True, "Let penalties and kernels see centred, scaled terms. Default: true."
    )
    test_size: float | None = _option(None, "The share of rows to hold out.", gt=0, lt=1)
    cv: int | None = _option(
        None,
        "Folds for out-of-fold metrics; 0 for none. Default: 5 for ols, ridge, lasso and "
        "elastic_net and whenever something is tuned, else 0.",
        ge=0,
        le=1000,
    )
    cv_strategy: Literal["shuffle", "time", "group"] = _option(
        "shuffle", "How folds and the hold-out are drawn. Default: shuffle."
    )
    group: str | None = _option(None, "For cv_strategy=group: the column that names the groups.")
    seed: int = _option(0, "Seeds every random choice. Default: 0.", ge=0, lt=2**53)
    diagnostics: bool = _option(True, "Check the fit and keep a report sample. Default: true.")

    positive: bool = _option(False, "ols, lasso, elastic_net: no negative numeric coefficient.")
    covariance: Literal["classical", "hc3", "newey_west"] = _option(
        "classical", "ols: the kind of standard errors. Default: classical."
    )
    alpha: NotNegative | Auto | None = _option(
        None, "ridge, lasso, elastic_net: the penalty. Default: chosen by cross-validation."
    )
    alpha_rule: Literal["min", "1se"] = _option(
        "min", "Choose the best alpha, or the largest within one standard error. Default: min."
    )
    l1_ratio: float = _option(0.5, "elastic_net: the lasso's share. Default: 0.5.", ge=0, le=1)
    threshold: Positive = _option(1.345, "huber: where the loss turns linear. Default: 1.345.")
    method: Literal["batch", "stochastic", "minibatch"] = _option(
        "batch", "gd: which rows make a step. Default: batch."
    )
    learning_rate: Positive | None = _option(
        None, "gd: the step on the standardised problem. Default: derived from the data."
    )
    decay: NotNegative | None = _option(None, "gd: the step is divided by 1 + decay × epoch.")
    batch_size: int | None = _option(
        None, "gd with minibatch: rows in a step. Default: 32.", ge=1, le=10**9
    )
    kernel: Literal["rbf", "linear", "poly"] = _option("rbf", "svr: the kernel. Default: rbf.")
    C: Positive | Auto | None = _option(
        None, "svr: the cost of an error, in the target's units, or auto. Default: sd(y)."
    )
    epsilon: NotNegative | Auto | None = _option(
        None, "svr: half the tube's width, or auto. Default: 0.1 of a linear fit's residual SD."
    )
    gamma: Positive | Auto | None = _option(
        None, "svr with rbf or poly: the kernel's scale, or auto. Default: 1 / number of terms."
    )
    kernel_degree: int = _option(3, "svr with poly: the kernel's degree. Default: 3.", ge=1, le=20)
    coef0: NotNegative = _option(1.0, "svr with poly: the kernel's constant. Default: 1.")
    max_rows: int | None = _option(
        None, "svr: fit on a random subsample of at most this many rows.", ge=2, le=10**12
    )
    max_iter: int | None = _option(None, "The most iterations (epochs, for gd).", ge=1, le=10**9)
    tol: NotNegative | None = _option(None, "When an iterative solver stops.")

    @property
    def own_options(self) -> list[str]:
        """The options of the chosen algorithm that have an effect, given the others."""
        idle = {
            "batch_size": self.method != "minibatch",
            "gamma": self.kernel == "linear",
            "kernel_degree": self.kernel != "poly",
            "coef0": self.kernel != "poly",
            "covariance": self.positive or self.pca is not None,
        }
        return [name for name in OWN_OPTIONS[self.algorithm] if not idle.get(name)]

    @property
    def tunes_alpha(self) -> bool:
        return "alpha" in OWN_OPTIONS[self.algorithm] and self.alpha in (None, "auto")

    @property
    def tunes(self) -> bool:
        choices = (self.algorithm, self.degree, self.C, self.epsilon, self.gamma)
        return self.tunes_alpha or "auto" in choices

    @property
    def is_penalised(self) -> bool:
        return self.algorithm in ("ridge", "lasso", "elastic_net", "svr")

    @property
    def is_linear(self) -> bool:
        return self.algorithm != "svr" or self.kernel == "linear"

    @property
    def is_validated(self) -> bool:
        """Whether folds come by default, since they cost next to nothing."""
        return self.algorithm in ("ols", "ridge", "lasso", "elastic_net")

    @property
    def needs_rows(self) -> bool:
        """Whether the solver reads the rows themselves, not just their summary."""
        return self.algorithm in ("huber", "svr") or self.method != "batch"

    @property
    def can_group(self) -> bool:
        """Whether a category with very many levels can do without a column for each."""
        plain = self.fit_intercept and self.pca is None
        return plain and self.algorithm != "svr" and self.method == "batch"

    @property
    def has_inference(self) -> bool:
        return self.algorithm == "ols" and not self.positive and self.pca is None

    @property
    def lasso_share(self) -> float:
        return self.l1_ratio if self.algorithm == "elastic_net" else 1.0

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    @model_validator(mode="after")
    def _every_option_is_used(self) -> Self:
        for name in sorted(self.model_fields_set - set(self.own_options)):
            users = [algorithm for algorithm, own in OWN_OPTIONS.items() if name in own]
            require(
                self.algorithm not in users,
                f"`{name}` has no effect with {self._what_idles(name)}; leave it out",
            )
            require(
                not users,
                f"algorithm={self.algorithm} does not use `{name}`; it is an option of "
                + ", ".join(users),
            )
        return self

    def _what_idles(self, name: str) -> str:
        if name == "covariance":
            return "`positive` or `pca`, which have no standard errors"
        return f"method={self.method}" if name == "batch_size" else f"kernel={self.kernel}"

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        given = self.model_fields_set
        faults = {
            "`cv` is 0 for no folds, or at least 2": self.cv == 1,
            "cv=0 leaves nothing to tune by; give `alpha` and every `auto` option a value, or "
            "leave `cv` out": self.cv == 0 and self.tunes,
            "`alpha_rule` chooses alpha, so it can't go with a given `alpha`": (
                "alpha_rule" in given and not self.tunes_alpha
            ),
            "`group` and cv_strategy=group go together; give both or neither": (
                (self.group is None) == (self.cv_strategy == "group")
            ),
            "svr always has an intercept; leave `fit_intercept` out": (
                self.algorithm == "svr" and not self.fit_intercept
            ),
            "`positive` can't go with `pca`: a component has no sign of its own": (
                self.positive and self.pca is not None
            ),
            "`positive` can't go with a `degree` above 1: signs of powers say nothing of the "
            "curve": self.positive and self.degree not in (None, 1),
            "`pca` is a whole number of components, or a share below 1": (
                self.pca is not None and self.pca > 1 and not self.pca.is_integer()
            ),
            "`features` is empty; name a column, or leave it out": self.features == [],
        }
        for fault, present in faults.items():
            require(not present, fault)
        return self


class ModelOptions(Options):
    model_id: str = Field(description="A model's id, or an alias.", max_length=200)
    unseen: Literal["error", "average"] = _option(
        "error",
        "What to do with a new category, or a gap in a column that had none. Default: error.",
    )


class PredictOptions(ModelOptions):
    interval: float | None = _option(None, "Add intervals of this coverage.", gt=0, lt=1)
    interval_type: Literal["prediction", "confidence"] = _option(
        "prediction", "An interval for a new row, or for the mean. Default: prediction."
    )
    explain: bool = _option(False, "Add each column's contribution. Linear models only.")
    keep: Names | None = _option(None, "Columns to copy beside the predictions.")


class EvaluateOptions(ModelOptions, SourceOption):
    target: str | None = _option(None, "The column of true values. Default: the model's target.")
    weights: str | None = _option(None, "A column of row weights. A zero drops the row.")
    residuals: bool = _option(False, "Add each row's actual minus predicted value.")
