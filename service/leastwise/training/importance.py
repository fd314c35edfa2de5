"""How much of the variation in a model's predictions each feature accounts for.

Each measure gives shares in the order of `Layout.order`, on the scale that was fitted.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from leastwise.arrays import Floats, Indices
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows
from leastwise.model.functions.additive import Additive
from leastwise.model.predictor import Predictor
from leastwise.solvers.summary import Summary
from leastwise.stats.shapley import shapley_shares
from leastwise.training.training import Training

_MOST_TERMS, _MOST_COLUMNS = 400, 200  # for Shapley values, which cost their cube
_SHUFFLED_COLUMNS = 30
_FEWEST_ROWS, _MOST_ROWS = 60, 1000
_ALWAYS_AFFORDABLE = 15_000_000  # multiplications

_Owners = list[tuple[int, ...]]  # for each term, its columns' places in `Layout.order`


def linear_importance(training: Training, weights: Floats) -> Floats:
    """Shapley values, from the summary alone. A column that a penalty dropped has no share."""
    layout = training.blueprint.layout
    weights = weights / (np.abs(weights).max() or 1)
    summary, weights, owners = _pooled(training.summary, layout, weights)
    kept = np.flatnonzero(weights) if training.scaling.penalised else range(len(owners))
    used = {column for term in kept for column in owners[term]}
    terms = np.array([term for term, own in enumerate(owners) if used.issuperset(own)], np.int64)
    weights, owners = weights[terms], [owners[term] for term in terms]
    if len(terms) <= _MOST_TERMS and len(used) <= _MOST_COLUMNS:
        covariance = _with_total(summary.select(terms).scatter(), weights)
        return shapley_shares(covariance, owners, len(layout.order))
    effects, owners = _summed_by_owners(summary, terms, weights, owners)
    if len(owners) <= _MOST_TERMS and len(used) <= _MOST_COLUMNS:
        covariance = _with_total(effects.scatter(), np.ones(len(owners)))
        return shapley_shares(covariance, owners, len(layout.order))
    shares = np.zeros(len(layout.order))
    for own, share in zip(owners, _own_gains(effects).tolist(), strict=True):
        for column in own:
            shares[column] += share / len(own)
    return shares / (shares.sum() or 1)


def _pooled(summary: Summary, layout: Layout, weights: Floats) -> tuple[Summary, Floats, _Owners]:
    """The terms' summary in one stratum, their weights and their owners.

    Two terms stand in for an absorbed category's levels: its effect, and each level's mean
    prediction. They give its exact gain when it comes last, and when it comes first.
    """
    order = {name: place for place, name in enumerate(layout.order)}
    owners = [
        tuple(order[name] for name in layout.columns_of(term))
        for term in layout.terms[: layout.width]
    ]
    if not layout.absorbed:
        return summary, weights, owners
    slopes, effects = np.split(weights, [layout.width])
    terms, count = summary.select(np.arange(layout.width)), len(layout.absorbed)
    is_own = np.repeat(np.eye(count), summary.sizes, axis=0)
    predictions = terms.means @ slopes + terms.means_of(effects[:, None])[:, 0]
    stand_ins = np.hstack([is_own * effects[:, None], is_own * predictions[:, None]])
    absorbed = [(order[block.category.column.name],) for block in layout.absorbed]
    weights = np.r_[slopes, np.ones(count), np.zeros(count)]
    return terms.with_effects(stand_ins).pooled(), weights, owners + 2 * absorbed


def _with_total(covariance: Floats, weights: Floats) -> Floats:
    """With a last row and column for the weighted sum."""
    whole = np.empty((len(weights) + 1,) * 2)
    whole[:-1, :-1] = covariance
    whole[-1, :-1] = whole[:-1, -1] = covariance @ weights
    whole[-1, -1] = whole[-1, :-1] @ weights
    return whole


def _summed_by_owners(
    summary: Summary, terms: Indices, weights: Floats, owners: _Owners
) -> tuple[Summary, _Owners]:
    """One term for each column or interaction: what all its terms add to the prediction."""
    places = {own: place for place, own in enumerate(dict.fromkeys(owners))}
    shape = summary.width + 1, len(places)
    sums = sparse.csr_array((weights, (terms, [places[own] for own in owners])), shape)
    within = summary.within @ sums if summary.factored else sums.T @ (sums.T @ summary.within).T
    return replace(summary, means=summary.means @ sums, within=within), list(places)


def _own_gains(effects: Summary) -> Floats:
    """For very wide models: an effect's covariance with the prediction, which is its Shapley value
    if columns are uncorrelated. It is capped by what the effect explains alone, since near-twins
    that cancel would otherwise lead."""
    totals = effects.within.sum(axis=1)
    covariances = totals @ effects.within if effects.factored else totals
    alone = covariances**2 / np.maximum(effects.squares, 1e-300)
    return np.asarray(np.minimum(np.abs(covariances), alone))


def additive_importance(predictor: Predictor, rows: Rows, n_training: int) -> Floats:
    """Shapley values, with each curve and pair as a term.

    A remainder has no terms, so it calls for shuffling, where every column can have its turn.
    """
    function, layout = predictor.function, predictor.blueprint.layout
    assert isinstance(function, Additive)
    if function.remainder and len(layout.order) <= _SHUFFLED_COLUMNS:
        return shuffled_importance(predictor, rows, n_training)
    kept = np.argsort(-function.strengths, kind="stable")[:_MOST_COLUMNS]
    effects = function.grids.each(function.readings.of(rows.numbers, rows.codes))[:, kept]
    effects /= function.strengths.max(initial=0) or 1
    effects -= np.average(effects, axis=0, weights=rows.weights)
    covariance = _with_total(effects.T * rows.weights @ effects, np.ones(len(kept)))
    owners = function.owners(layout)
    return shapley_shares(covariance, [tuple(owners[at]) for at in kept], len(layout.order))


def shuffled_importance(predictor: Predictor, rows: Rows, n_training: int) -> Floats:
    """For any function: the mean square change in prediction when a column is taken from another
    row. That is Sobol's total effect, by Jansen's estimator (1999). `rows` are in random order.

    Of many columns, those least correlated with the prediction are shuffled as one, and split
    their share by that correlation.
    """
    layout = predictor.blueprint.layout
    n_trials = min(len(layout.order), _SHUFFLED_COLUMNS) + 1
    affordable = max(n_training // 2, _ALWAYS_AFFORDABLE // predictor.cost_per_row) // n_trials
    rows = rows[: min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)]
    responses = predictor.respond(rows.numbers, rows.codes)
    unit = float(np.ptp(responses)) or 1.0
    hints = np.ones(len(layout.order))
    if len(hints) > _SHUFFLED_COLUMNS:
        hints = _correlations(predictor, rows, responses / unit) + 1e-12
    ranked = np.argsort(-hints, kind="stable")
    shares = np.zeros(len(hints))
    for columns in np.split(ranked, range(1, n_trials - 1)):
        numbers, codes = rows.numbers.copy(), rows.codes.copy()
        for name in map(layout.order.__getitem__, columns):
            if (place := layout.number_places.get(name)) is not None:
                numbers[:, place] = np.roll(numbers[:, place], 1)
            else:
                place = layout.category_places[name]
                codes[:, place] = np.roll(codes[:, place], 1)
        changes = (predictor.respond(numbers, codes) - responses) / unit
        shares[columns] = rows.weights @ changes**2 * hints[columns] / hints[columns].sum()
    return shares / (shares.sum() or 1)


def _correlations(predictor: Predictor, rows: Rows, responses: Floats) -> Floats:
    """For each column, its terms' squared correlations with the responses, up to one factor."""
    layout = predictor.blueprint.layout
    design = predictor.expand(rows.numbers, rows.codes).design
    moments = (responses - responses.mean()) @ (design - design.mean(axis=0))
    sds = predictor.term_sds[: layout.width]
    return np.asarray((moments / np.where(sds > 0, sds, np.inf)) ** 2 @ layout.term_shares)
