"""A fitted model: what users see of it, and all that is stored."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any, Literal, Self

import orjson
from pydantic import AwareDatetime, BaseModel, Field, ValidationError, model_validator

from leastwise.errors import Invalid, Notice, Unreadable, quote
from leastwise.features.layout import Layout
from leastwise.fields import Params, Statistic, Stored, optional, require
from leastwise.model.effects import Effect
from leastwise.model.forecast import Forecast
from leastwise.model.functions.grouped import Grouped
from leastwise.model.migrations import FORMAT_VERSION, migrated
from leastwise.model.origin import Origin
from leastwise.model.predictor import Predictor
from leastwise.model.profile import Profile
from leastwise.stats.diagnostics import Diagnostics
from leastwise.stats.group_intervals import GroupIntervals
from leastwise.stats.inference import Inference
from leastwise.stats.intervals import ConformalIntervals, ExactIntervals
from leastwise.stats.losses import OwnLosses
from leastwise.stats.metrics import Metrics
from leastwise.stats.sample import ReportSample
from leastwise.stats.weighting import Weighting

ID_PATTERN = r"^[0-9a-f]{24}$"
_FEWEST_ROWS_SHOWN = 5


def new_id() -> str:
    """Microseconds, then random digits: ids sort by age, and replicas never collide."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def time_of(id: str) -> datetime:
    """When `new_id` made it, to the second."""
    return datetime.fromtimestamp(int(id[:14], 16) // 10**6, UTC)


def new_identity() -> dict[str, Any]:
    return {"id": new_id(), "created_at": datetime.now(UTC).replace(microsecond=0)}


class Feature(Stored):
    name: str
    type: Literal["number", "category", "date"]
    levels: list[str] | None = optional(
        "A category's values, sorted, but for a `reference` first and any that share a term last."
    )


class ModelMetrics(Stored):
    train: Metrics
    test: Metrics | None = Field(description="On the rows held out by `test_size`.")
    cv: Metrics | None = Field(description="On the pooled out-of-fold predictions.")


class Group(Stored):
    n_rows: int = Field(description="Its training rows.", ge=1, lt=2**63)
    pooled: bool = Field(description="Whether the model of all the rows stands in for its own.")
    intercept: float | None
    coefficients: dict[str, float] | None = Field(description="Without levels that it lacks.")
    params: Params = Field(description="Those that differ from the model's.")
    metrics: ModelMetrics | None = Field(
        description="A read key gets none that rest on under 5 rows."
    )

    def for_readers(self) -> Self:
        """The errors of a few rows would give away their targets."""
        if (own := self.metrics) is None:
            return self
        few = {name: None for name, each in own if each and each.n < _FEWEST_ROWS_SHOWN}
        metrics = None if "train" in few else own.model_copy(update=few)
        return self.model_copy(update={"metrics": metrics}) if few else self


class SolverReport(Stored):
    converged: bool = True
    iterations: int = 1
    loss_history: list[float] | None = optional("gd: SSE / n at up to 1,000 evenly spaced epochs.")
    n_support: int | None = optional("svr: the number of support vectors.")
    duality_gap: Statistic = optional("svr: (primal − dual) / primal.")


class Trial(OwnLosses):
    params: Params
    rmse: Statistic = Field(description="Out of fold; of the logarithm, for a logged target.")
    std_error: Statistic


class Contender(Trial):
    algorithm: str


class CoefficientPath(Stored):
    alpha: list[float]
    coefficients: dict[str, list[float]] = Field(description="For the 50 strongest terms.")


class Tuning(Stored):
    candidates: list[Trial]
    path: CoefficientPath | None = None


class Importance(Stored):
    column: str
    share: float = Field(ge=0, le=1)


class ModelSummary(Stored):
    id: str = Field(pattern=ID_PATTERN)
    name: str | None = Field(max_length=200)
    algorithm: str = Field(pattern=r"^[a-z_]{1,32}$")
    created_at: AwareDatetime
    target: str
    n_rows: int = Field(description="The rows fitted.", ge=1, lt=2**63)
    metrics: ModelMetrics


class ModelDescription(ModelSummary):
    target_type: Literal["number", "date"] = Field(
        description="A date is fitted and predicted as days from 1970-01-01 UTC."
    )
    features: list[Feature]
    params: Params = Field(description="Every value in force, derived and tuned ones too.")
    request: Params | None = Field(
        None, description="The options as they were sent, which /fit takes again. Null if unknown."
    )
    data: Origin | None = Field(None, description="What it was fitted on. Null if unknown.")
    intercept: float | None
    coefficients: dict[str, float] | None = Field(
        description="In the columns' own units. Null for gam, a non-linear kernel, and `by`."
    )
    groups: dict[str, Group] | None = Field(None, description="With `by`: for each of its values.")
    pooled: Group | None = Field(
        None, description="With `by`: one model of all the rows, which ignores that column."
    )
    importance: list[Importance] | None = Field(
        description="Each feature's share of the variation in the predictions, the largest first. "
        "Null in a model that an earlier release fitted."
    )
    effects: list[Effect] | None = Field(
        None, description="gam: each curve and pair, the strongest first."
    )
    solver: SolverReport
    warnings: list[Notice]
    tuning: Tuning | None
    leaderboard: list[Contender] | None = Field(description="algorithm=auto: the best first.")
    inference: Inference | None
    diagnostics: Diagnostics | None


class Model(ModelDescription):
    format_version: int = FORMAT_VERSION
    predictor: Predictor
    exact_intervals: ExactIntervals | None
    conformal_intervals: (
        ConformalIntervals | None
    )  # of errors over any `weighting`'s expected spread
    group_intervals: GroupIntervals | None = None  # the conformal ones are then the pooled model's
    weighting: Weighting | None = None
    forecast: Forecast | None = None
    sample: ReportSample | None = None
    profile: Profile | None = None

    def for_readers(self) -> Self:
        """Without what it holds of the training rows and the server's files."""
        data = self.data and self.data.model_copy(update={"files": None})
        groups = self.groups and {label: own.for_readers() for label, own in self.groups.items()}
        hidden = {"sample": None, "profile": None, "data": data, "groups": groups}
        return self.model_copy(update=hidden)

    def is_same(self, other: Self) -> bool:
        """Whether they differ only in what an export may leave out."""
        ours, theirs = (orjson.loads(own.for_readers().to_json()) for own in (self, other))
        return bool(ours == theirs)

    def summary(self) -> dict[str, Any]:
        return self.model_dump(include=set(ModelSummary.model_fields))

    def description(self) -> dict[str, Any]:
        return self.model_dump(include=set(ModelDescription.model_fields))

    def to_json(self, with_sample: bool = True) -> bytes:
        """One field a line, so that the file can be read and compared."""
        return _as_file(self._encoded(with_sample))

    def to_json_and_description(self) -> tuple[bytes, bytes]:
        """`to_json`, and `description` as JSON, with their shared fields encoded only once."""
        fields = self._encoded(with_sample=True)
        described = {key: orjson.Fragment(fields[key]) for key in ModelDescription.model_fields}
        return _as_file(fields), to_json(described)

    def _encoded(self, with_sample: bool) -> dict[str, bytes]:
        fields = {"format_version": FORMAT_VERSION}
        fields |= self.model_dump(exclude=None if with_sample else {"sample"})
        return {key: to_json(value) for key, value in fields.items()}

    @classmethod
    def from_json(cls, content: bytes, defaults: dict[str, Any] | None = None) -> Self:
        try:
            fields = orjson.loads(content)
        except orjson.JSONDecodeError as error:
            raise Unreadable(f"The model is not valid JSON: {error}.") from None
        try:
            return cls.model_validate((defaults or {}) | migrated(fields))
        except ValidationError as error:
            faults = [
                f"{quote('.'.join(map(str, fault['loc'])))}: {fault['msg'][:200]}"
                for fault in error.errors(include_input=False)[:20]
            ]
            raise Invalid(f"The model is damaged at {faults[0]}.", faults) from None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        layout = self.predictor.blueprint.layout
        described = [(feature.name, feature.type, feature.levels) for feature in self.features]
        require(described == _features_of(layout), "the features differ")
        target = layout.target.name, layout.target.type
        require((self.target, self.target_type) == target, "the target differs")
        if self.importance is not None:
            ranked = sorted(entry.column for entry in self.importance)
            require(ranked == sorted(layout.order), "`importance` has other columns")
        if exact := self.exact_intervals:
            shape = (*layout.strata_sizes, layout.width)
            require(exact.whitening.means.shape == shape, "intervals don't fit the terms")
        function, of_groups = (
            self.predictor.function,
            (self.groups, self.pooled, self.group_intervals),
        )
        if isinstance(function, Grouped):
            by = layout.categories[-1]
            require(all(of_groups) and self.params.get("by") == by.column.name, "`by` differs")
            require(list(self.groups or ()) == by.distinct_labels, "the groups differ")
            require(not self.exact_intervals, "intervals don't fit the groups")
            if self.group_intervals:
                self.group_intervals.check(function.pooled, layout.width)
        else:
            require(not any(of_groups) and "by" not in self.params, "it has no groups")
        if self.forecast:
            self.forecast.check(self.predictor.blueprint)
        if self.profile:
            self.profile.check(layout)
        if self.weighting:
            followed = {trend.column for trend in self.weighting.trends}
            require(followed <= {None, *layout.order}, "the weights follow another column")
        if self.sample:
            require(set(self.sample.columns) <= set(layout.order), "the sample's columns differ")
        return self


def _as_file(fields: dict[str, bytes]) -> bytes:
    lines = [b'  "%s": %s' % (key.encode(), value) for key, value in fields.items()]
    return b"{\n%s\n}\n" % b",\n".join(lines)


def describe_features(layout: Layout) -> list[Feature]:
    return [Feature(name=n, type=kind, levels=levels) for n, kind, levels in _features_of(layout)]


def _features_of(layout: Layout) -> list[tuple[str, Any, list[str] | None]]:
    levels = {own.column.name: own.levels + own.rare for own in layout.categories}
    return [(column.name, column.type, levels.get(column.name)) for column in layout.columns]


def to_json(value: Any) -> bytes:
    """Any reply as JSON. Floats round-trip bit for bit, and NaN becomes null."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z
    return orjson.dumps(value, default=BaseModel.model_dump, option=options)
