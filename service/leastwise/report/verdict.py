"""In plain words: how far off a model usually is, and whether to trust it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from leastwise.errors import counted
from leastwise.model.model import Model
from leastwise.report.charts import Bar, Bars
from leastwise.report.points import Points
from leastwise.report.wording import amount, number, percent, quantile_of, rounded, short
from leastwise.stats.metrics import Metrics

Tone = Literal["good", "neutral", "care", "bad"]

_TITLES: dict[Tone, str] = {  # the gravest first
    "bad": "Don't rely on it",
    "care": "Use it with care",
    "good": "It holds up on new rows",
}
_GRAVE_WARNINGS = ("not_converged", "underdetermined")
_FEW_ROWS = 20
_MOST_DRIVERS = 10


@dataclass(frozen=True)
class Reason:
    tone: Tone
    text: str


@dataclass(frozen=True)
class Verdict:
    metrics: Metrics  # the most honest ones that the model has
    miss: str
    typical: str | None  # a value of the target, to judge the miss by
    tested_on: str
    reasons: list[Reason]

    @property
    def tone(self) -> Tone:
        return next(
            (tone for tone in _TITLES if any(one.tone == tone for one in self.reasons)), "good"
        )

    @property
    def title(self) -> str:
        return _TITLES[self.tone]


def verdict_on(model: Model, points: Points | None) -> Verdict:
    held_out = model.metrics.test or model.metrics.cv
    metrics = held_out or model.metrics.train
    typical = None
    if points and points.drawn.any() and model.target_type == "number":
        typical = rounded(float(np.median(points.sample.actual[points.drawn])), 3)
    reasons = [
        _leakage(model),
        _skill(model, metrics) if quantile_of(model) is None else _coverage(model, points),
        _on_new_rows(model, held_out),
        _against_one_model(model),
        _worst_miss(model, metrics),
        *_doubts(model),
    ]
    return Verdict(
        metrics,
        amount(model, metrics.mae, 3),
        typical,
        f"{counted(metrics.n, 'row')} {_which_rows(model)}",
        list(filter(None, reasons)),
    )


def drivers_of(model: Model) -> Bars | None:
    ranked = model.importance or []
    if len(ranked) < 2 or not ranked[0].share:
        return None
    shown, rest = ranked[:_MOST_DRIVERS], ranked[_MOST_DRIVERS:]
    caption = "Shares of the variation in the predictions. Columns that move together share credit."
    if rest:
        caption += f" The other {len(rest):,} have {percent(sum(one.share for one in rest))}."
    bars = [Bar(one.column, one.share, percent(one.share)) for one in shown]
    return Bars(f"What drives {short(model.target)}", bars, caption, from_zero=True)


def _which_rows(model: Model) -> str:
    if not (model.metrics.test or model.metrics.cv):
        return "that it learned from"
    if model.params.get("cv_strategy") == "time":
        return "that came later than those it learned from"
    return "that it never saw" if model.metrics.test else "that were hidden from it"


def _finds(model: Model, code: str) -> bool:
    return bool(model.diagnostics and any(f.code == code for f in model.diagnostics.findings))


def _leakage(model: Model) -> Reason | None:
    text = "The answer can be computed from other columns. Will you know those when you predict?"
    return Reason("bad", text) if _finds(model, "leakage") else None


def _skill(model: Model, metrics: Metrics) -> Reason:
    if metrics.r2 is None or metrics.r2 < 0.01:
        return Reason("bad", "It does no better than guessing the average.")
    text = f"{percent(metrics.r2)} of the variation in {short(model.target)}."
    if metrics.r2 < 0.5:
        return Reason("care", f"It explains only {text}")
    return Reason("good", f"It explains {text}")


def _coverage(model: Model, points: Points | None) -> Reason:
    """A quantile is not meant to be near each row, but to have the right share of them below it."""
    wanted = quantile_of(model) or 0.5
    aim = f"It aims to have {percent(wanted)} of rows at or below its prediction"
    known = points.drawn & np.isfinite(points.held_out) if points else np.zeros(0, np.bool_)
    if not (points and known.any()) or model.params.get("weights"):
        return Reason("neutral", f"{aim}.")
    got = float(np.mean(points.sample.actual[known] <= points.held_out[known]))
    chance = 3 * np.sqrt(wanted * (1 - wanted) / known.sum())
    text = f"{aim}. Of {counted(known.sum(), 'new row')}, {percent(got)} were."
    return Reason("good" if abs(got - wanted) <= chance + 0.02 else "care", text)


def _on_new_rows(model: Model, held_out: Metrics | None) -> Reason:
    if held_out is None:
        advice = "Fit with cv=5 for an honest figure."
        return Reason("care", f"It was not tested on new rows, which may do worse. {advice}")
    train = model.metrics.train
    is_exact = held_out.r2 is not None and held_out.r2 > 1 - 1e-9  # the ratio is of rounding errors
    if is_exact or (held_out.rmse or 0) <= 1.25 * (train.rmse or 0):
        return Reason("good", "It does about as well on new rows as on those it learned from.")
    ratio = (held_out.rmse or 0) / train.rmse if train.rmse else np.inf
    how = f"{number(ratio, 2)} times" if ratio < 1000 else "far"
    is_overfit = _finds(model, "overfit") or (ratio > 2 and model.coefficients is not None)
    text = f"It does {how} worse on new rows than on those it learned from."
    return Reason("care" if is_overfit else "neutral", text)


def _against_one_model(model: Model) -> Reason | None:
    pooled = model.pooled and model.pooled.metrics
    own, one = model.metrics.test or model.metrics.cv, pooled and (pooled.test or pooled.cv)
    if not (own and one and own.mae is not None and one.mae):
        return None
    each, gain = f"A model for each {short(str(model.params['by']))}", 1 - own.mae / one.mae
    if gain < 0.01:
        return Reason("care", f"{each} does no better than one model for all.")
    return Reason("good", f"{each} misses {percent(gain)} less than one model for all.")


def _worst_miss(model: Model, metrics: Metrics) -> Reason | None:
    """With normal errors the RMSE is 1.25 times the MAE. At twice, a few misses dominate it."""
    if not (metrics.mae and metrics.rmse and metrics.rmse > 2 * metrics.mae):
        return None
    if metrics.r2 is not None and metrics.r2 > 1 - 1e-9:
        return None
    worst = amount(model, metrics.max_error, 3)
    return Reason("care", f"A few misses are far larger than usual. The worst was {worst}.")


def _doubts(model: Model) -> list[Reason]:
    doubts = [one.message for one in model.warnings if one.code in _GRAVE_WARNINGS][:2]
    if model.forecast and model.forecast.doubt:
        doubts.append(f"Don't trust it past its last date: {model.forecast.doubt}")
    if model.n_rows < _FEW_ROWS:
        doubts.append(f"With only {counted(model.n_rows, 'row')}, these figures are rough.")
    return [Reason("care", short(text, 1000)) for text in doubts]
