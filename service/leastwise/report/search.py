"""How the model was found: the loss curve, the tuning curves, the path and the leaderboard."""

import numpy as np

from leastwise.model.model import Model, Trial
from leastwise.report.charts import Axis, Bar, Bars, Chart, Layer, Scale
from leastwise.report.points import numeric_param
from leastwise.report.wording import algorithm_title, number, response_name, settings, short

_TUNED: dict[str, Scale] = {
    "degree": "count",
    "alpha": "log",
    "C": "log",
    "gamma": "log",
    "epsilon": "log",
}
_NAMED_PATHS, _MOST_PATHS, _MOST_CONTENDERS = 6, 30, 20


def search_charts(model: Model) -> list[Chart]:
    tuning = [_tuning_curve(model, name) for name in _TUNED]
    return list(filter(None, [_loss_curve(model), *tuning, _path(model)]))


def leaderboard(model: Model) -> Bars | None:
    if not model.leaderboard:
        return None
    entries = model.leaderboard[:_MOST_CONTENDERS]
    # Ridge may be listed twice, plain and with a degree. The winner's settings are the model's.
    matching = (e for e in entries if all(model.params.get(k) == v for k, v in e.params.items()))
    winner = next((entry for entry in matching if entry.algorithm == model.algorithm), None)
    bars = []
    for entry in entries:
        rmse, lower, upper = _with_error(entry)
        title, note = algorithm_title(entry.algorithm), settings(entry.params)
        bars.append(Bar(title, rmse, number(rmse), lower, upper, note, chosen=entry is winner))
    caption = (
        f"Cross-validated RMSE of {response_name(model)}, ± one standard error. The simplest "
        "model within one standard error of the best is kept."
    )
    return Bars("Leaderboard", bars, caption)


def _with_error(trial: Trial) -> tuple[float, float, float]:
    rmse, error = np.nan if trial.rmse is None else trial.rmse, trial.std_error or 0.0
    return rmse, rmse - error, rmse + error


def _chosen(model: Model, name: str) -> Layer:
    value = numeric_param(model, name)
    return Layer("rules", "guide", x=[] if value is None else [value], label="Chosen")


def _loss_curve(model: Model) -> Chart | None:
    if not (losses := model.solver.loss_history):
        return None
    last = min(max(model.solver.iterations, 1), 10**12)
    epochs = np.linspace(0 if len(losses) > last else last / len(losses), last, len(losses))
    scale: Scale = "log" if 0 < 20 * min(losses) < max(losses) else "linear"
    return Chart(
        "Loss curve",
        Axis("Epoch", "count"),
        Axis("Mean squared error", scale),
        [Layer("line" if len(losses) > 1 else "dots", "fit", epochs, losses)],
        "Gradient descent converged." if model.solver.converged else "It stopped at max_iter.",
    )


def _tuning_curve(model: Model, name: str) -> Chart | None:
    """The best error at each value of one setting, whatever the others were."""
    degree, best = model.params.get("degree"), dict[float, Trial]()
    for trial in model.tuning.candidates if model.tuning else []:
        value = trial.params.get(name)
        comparable = name == "degree" or trial.params.get("degree", degree) == degree
        if comparable and isinstance(value, int | float) and trial.rmse is not None:
            best[value] = min(best.get(value, trial), trial, key=_with_error)
    if len(best) < 2:
        return None
    values = np.array(sorted(best), np.float64)
    rmse, lower, upper = np.transpose([_with_error(best[value]) for value in sorted(best)])
    steep = 0 < 20 * lower.min() < upper.max()
    layers = [
        Layer("band", "interval", values, lower, upper, "± one standard error"),
        Layer("line", "fit", values, rmse),
        *[Layer("dots", "fit", values, rmse)] * (len(values) < 20),
        _chosen(model, name),
    ]
    y = Axis(f"Cross-validated RMSE of {response_name(model)}", "log" if steep else "linear")
    return Chart(f"Choosing {name}", Axis(name, _TUNED[name]), y, layers)


def _path(model: Model) -> Chart | None:
    if not (path := model.tuning and model.tuning.path):
        return None
    blueprint, sds = model.predictor.blueprint, model.predictor.term_sds.copy()
    sds[: blueprint.layout.width] /= blueprint.raw_scales()
    spreads = dict(zip(blueprint.layout.names, np.nan_to_num(sds), strict=True))
    lines = {
        term: np.array(values) * spreads.get(term, 0.0)
        for term, values in path.coefficients.items()
        if len(values) == len(path.alpha) > 1
    }
    ranked = sorted(lines, key=lambda term: -np.abs(lines[term]).mean())[:_MOST_PATHS]
    if not ranked:
        return None
    others = [Layer("line", "faint", path.alpha, lines[term]) for term in ranked[_NAMED_PATHS:]]
    named = [
        Layer("line", f"series{rank}", path.alpha, lines[term], label=short(term))
        for rank, term in enumerate(ranked[:_NAMED_PATHS])
    ]
    return Chart(
        "Coefficient path",
        Axis("alpha", "log"),
        Axis("Coefficient × the term's standard deviation"),
        [*others, *named, _chosen(model, "alpha")],
        "A stronger penalty shrinks the coefficients."
        + " Raw powers and products offset each other, so some may grow first."
        * blueprint.layout.has_products
        + f" The {len(ranked)} strongest are drawn." * (len(ranked) < len(spreads)),
    )
