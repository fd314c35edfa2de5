"""The four classic views of a fit's errors."""

import numpy as np
from scipy import special

from leastwise.report.charts import Axis, Chart, Layer
from leastwise.report.points import Points, target_axis, tube_of
from leastwise.report.wording import response_name

_FEWEST_FOR_QUANTILES = 3


def residual_charts(points: Points) -> list[Chart]:
    charts = [_against_actual(points), _against_fitted(points)]
    return charts + list(filter(None, [_quantiles(points), _influence(points)]))


def is_exact(points: Points) -> bool:
    """Whether the residuals are only rounding errors, whose patterns mean nothing."""
    errors, actual = points.sample.actual - points.sample.predicted, points.sample.actual
    return bool(np.all(np.abs(errors) <= 1e-7 * np.ptp(actual) + 1e-14 * np.abs(actual)))


def _against_actual(points: Points) -> Chart:
    model, actual = points.model, points.sample.actual
    layers = points.dots(actual, points.sample.predicted)
    caption = "The closer to the diagonal, the better."
    if not points.test.any() and np.isfinite(points.held_out).any():
        layers = [Layer("dots", "train", actual, points.held_out)]
        caption += " Here, each row is predicted by a fit that did not see it."
    ends = [actual.min(), actual.max()]
    return Chart(
        "Predicted against actual",
        target_axis(model, "Actual "),
        target_axis(model, "Predicted "),
        [*layers, Layer("line", "guide", ends, ends)],
        caption,
    )


def _against_fitted(points: Points) -> Chart:
    model, sample = points.model, points.sample
    residuals = np.zeros_like(sample.residuals) if is_exact(points) else sample.residuals
    layers = [*points.dots(sample.predicted, residuals), Layer("rules", "guide", y=[0])]
    weighted = bool(model.params.get("weights"))
    if (epsilon := tube_of(model)) is not None and not weighted:
        layers.append(Layer("rules", "tube", y=[-epsilon, epsilon], label="ε-tube"))
    return Chart(
        "Residuals against fitted",
        target_axis(model, "Predicted "),
        Axis(f"Residual of {response_name(model)}" + " × √weight" * weighted),
        layers,
        "The fit is exact: every residual is zero, up to rounding."
        if is_exact(points)
        else "Look for an even band. A bend is a missed curve; a funnel is uneven noise.",
    )


def _quantiles(points: Points) -> Chart | None:
    """Rows that were kept for being extreme would fatten the tails, so they are left out."""
    drawn = points.drawn
    residuals = np.sort(points.sample.residuals[drawn & ~points.test])
    if len(residuals) < _FEWEST_FOR_QUANTILES or is_exact(points):
        return None
    normal = special.ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    standardised = (residuals - residuals.mean()) / residuals.std()
    # Through the quartiles, as R's qqline: heavy tails then leave the line instead of tilting it.
    first, third = np.quantile(standardised, [0.25, 0.75])
    ends = normal[[0, -1]]
    line = (first + third) / 2 + ends * (third - first) / (2 * special.ndtri(0.75))
    return Chart(
        "Normal Q-Q",
        Axis("Normal quantile"),
        Axis("Standardised residual"),
        [Layer("dots", "train", normal, standardised), Layer("line", "guide", ends, line)],
        "Normal errors follow the line."
        + (" Only the randomly drawn rows are shown." * (not drawn.all())),
    )


def _influence(points: Points) -> Chart | None:
    leverage, distance = points.sample.leverage, points.sample.cooks_distance
    if leverage is None or distance is None:
        return None
    training = ~points.test
    return Chart(
        "Leverage and influence",
        Axis("Leverage"),
        Axis("Cook's distance"),
        [Layer("dots", "train", leverage[training], distance[training])],
        "Rows to the right have unusual features. Rows high up move the fit the most.",
    )
