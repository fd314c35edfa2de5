"""Whether a table's columns still look like those that a model was fitted on.

Every question is about a share of the rows: those with a gap, below a cut, of a level, of no known
level. A column has drifted if one of its shares has changed both surely and by enough to matter.
The first condition keeps small tables from false alarms, and the second keeps large ones.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from leastwise.arrays import Codes, Floats, Mask
from leastwise.errors import Invalid, counted, quote
from leastwise.features.category import Category
from leastwise.model.inputs import columns_as_sent
from leastwise.model.model import Model
from leastwise.model.profile import Profile
from leastwise.stats.shares import Shares
from leastwise.tables.table import GAP, UNSEEN, Column, Table

_FALSE_ALARMS = 0.04  # at most, for a whole table: Bonferroni's rule shares it among the tests
_SMALLEST_EFFECT = 0.2
_FEWEST_OF_A_USUAL_LEVEL = 5  # rows to be expected in the profile's sample
_ROUNDING = 1e-6  # of a value, as by float32


class Drift(BaseModel):
    drifted: bool = Field(description="The change is beyond chance, and large enough to matter.")
    score: float = Field(description="The largest change in a share of the rows, from 0 to 1.")
    message: str


class _Comparison(NamedTuple):
    shares: Shares
    rows_that: Callable[[int], str]  # what the rows of each share do: "have a gap"
    is_exact: bool = True  # or else the training share is only a bound
    is_vague: bool = False  # so that its message is used only if there is no other


def measure_drift(model: Model, table: Table) -> dict[str, Drift]:
    """For each feature, by the table's name for it. A cell that can't be read counts as a gap."""
    layout, profile = model.predictor.blueprint.layout, model.profile or Profile()
    numeric, categorical = columns_as_sent(layout, table)
    owns = [*layout.numbers, *layout.category_columns]
    sent = {own.name: column for own, column in zip(owns, numeric + categorical, strict=True)}
    names = {name: table.find(column.name) for name, column in sent.items()}
    drifts: dict[str, Drift] = {}
    gaps: dict[str, Mask] = {}
    cells: dict[str, Floats | Codes] = {}
    unreadable: dict[str, str] = {}
    for name, column in sent.items():
        table.row_errors = errors = dict[int, str]()
        try:
            cells[name], gaps[name] = _read(model, table, name, column)
            if errors:
                count, first = counted(len(errors), "cell"), errors[min(errors)]
                unreadable[name] = f" The gaps include {count} that can't be read. {first}"
        except Invalid as fault:
            drifts[name] = Drift(drifted=True, score=1, message=str(fault))
    # The training rows were the complete ones, and those may differ from the rest.
    wanted = np.ones(table.n_rows, np.bool_)
    if profile.n_incomplete and gaps:
        wanted = ~np.any(list(gaps.values()), axis=0)
    for name, values in cells.items():
        comparisons, known = [*_gaps(model, profile, name, gaps[name])], wanted & ~gaps[name]
        if name in layout.number_places:
            comparisons += _numbers(model, profile, name, np.sort(values[known]))
        else:
            category = layout.categories[layout.category_places[name]]
            comparisons += _levels(model, profile, category, values[known].astype(np.int32))
        drifts[name] = _judge(comparisons, _FALSE_ALARMS / len(sent))
        drifts[name].message += _remark(profile, sent[name], name, values[known], drifts[name])
        drifts[name].message += unreadable.get(name, "")
    return {names[name]: drift for name, drift in drifts.items()}


def _read(model: Model, table: Table, name: str, sent: Column) -> tuple[Floats | Codes, Mask]:
    """A column's numbers or codes, and its gaps."""
    layout = model.predictor.blueprint.layout
    if name in layout.number_places:
        numbers = table.numbers([sent])[:, 0]
        return numbers, np.isnan(numbers)
    codes = table.codes(sent, layout.level_codes[layout.category_places[name]])
    return codes, codes == GAP


def _gaps(model: Model, profile: Profile, name: str, gaps: Mask) -> Iterator[_Comparison]:
    blueprint, layout = model.predictor.blueprint, model.predictor.blueprint.layout
    if name in profile.gaps:
        # Any of the rows that were dropped may have had its gap in this column.
        dropped = profile.n_incomplete
        old, n_old = profile.gaps[name] + dropped, profile.n_rows + dropped
    elif model.params.get("missing") == "drop" or (
        blueprint.imputed[layout.number_places[name]]
        if name in layout.number_places
        else layout.categories[layout.category_places[name]].has_gaps
    ):
        old, n_old = 9 * model.n_rows // 10, model.n_rows  # unknown: only a loss of all is sure
    else:
        old, n_old = 0, model.n_rows
    is_exact = not old or (name in profile.gaps and not profile.n_incomplete)
    shares = Shares.of(old, n_old, np.count_nonzero(gaps), len(gaps), only_rises=not is_exact)
    yield _Comparison(shares, lambda _: "rows have a gap", is_exact)


def _numbers(model: Model, profile: Profile, name: str, values: Floats) -> Iterator[_Comparison]:
    """`values` are sorted. Dates are expected to move on, so only too early ones are compared."""
    blueprint, layout = model.predictor.blueprint, model.predictor.blueprint.layout
    place, n = layout.number_places[name], len(values)
    low, high = ends = np.array([blueprint.lows[place], blueprint.highs[place]])
    if name in layout.logged:
        low, high = np.exp(ends)
    n_trained = profile.n_rows - profile.gaps[name] if name in profile.gaps else model.n_rows
    under = values.searchsorted(low - _ROUNDING * abs(low))
    if layout.numbers[place].type == "date":
        first = np.datetime64(int(np.clip(low, -1e15, 1e15)), "D")
        yield _Comparison(Shares.of(0, n_trained, under, n), lambda _: f"dates are before {first}")
        return
    over = n - values.searchsorted(high + _ROUNDING * abs(high), "right")
    beyond = [f"values are below {low:.6g}", f"values are above {high:.6g}"]
    yield _Comparison(Shares.of([0, 0], n_trained, [under, over], n), beyond.__getitem__)
    if histogram := profile.histograms.get(name):
        cuts = histogram.cuts
        shares = Shares.of(histogram.below, histogram.n, values.searchsorted(cuts), n)
        yield _Comparison(shares, lambda cut: f"values are below {cuts[cut]:.6g}")


def _levels(
    model: Model, profile: Profile, category: Category, codes: Codes
) -> Iterator[_Comparison]:
    name, size = category.column.name, category.size - category.has_gaps
    # Fresh rows bring new levels about as often as a training row was alone in its level (Good
    # and Turing). Pairs are counted too, to allow for the noise in that.
    if name in profile.scarce:
        scarce, n_trained = profile.scarce[name], profile.n_rows - profile.gaps.get(name, 0)
    else:
        place = model.predictor.blueprint.layout.category_places[name]
        counts = np.round(model.predictor.level_shares(place) * model.n_rows)
        scarce, n_trained = counts[counts <= 2].sum() + 2 * len(category.rare), model.n_rows
    unseen = int(np.sum(codes == UNSEEN))
    shares = Shares.of(min(scarce, n_trained), n_trained, unseen, len(codes), only_rises=True)
    yield _Comparison(shares, lambda _: "values are levels that training did not have", False)
    if name not in profile.levels:
        return
    old, new = np.array(profile.levels[name][:size]), np.bincount(codes[codes >= 0], None, size)
    n_old, n_new = int(old.sum()), len(codes)
    # A rarer level is known only by the luck of being drawn, so it is counted with the new ones.
    usual = np.flatnonzero((old + new) * n_old >= _FEWEST_OF_A_USUAL_LEVEL * (n_old + n_new))
    old, new = old[usual], new[usual]
    # No smaller share can change by enough, and each test makes the others stricter.
    large = np.flatnonzero(old * n_new + new * n_old >= 0.01 * n_old * n_new)
    shares = Shares.of(old[large], n_old, new[large], n_new)
    yield _Comparison(shares, lambda i: f"values are {quote(category.labels[usual[large[i]]])}")
    shares = Shares.of_risers(np.r_[old, n_old - old.sum()], np.r_[new, n_new - new.sum()])
    risen = "values are of levels that have become more common"
    yield _Comparison(shares, lambda _: risen, is_vague=True)


def _judge(comparisons: list[_Comparison], false_alarms: float) -> Drift:
    n_tests = sum(len(shares.p_values) for shares, *_ in comparisons)
    score, clearest, message = 0.0, 0.0, "No clear change from the training rows."
    for shares, rows_that, is_exact, is_vague in comparisons:
        changes = np.abs(shares.new - shares.old)
        score = max(score, changes.max(initial=0))
        changes *= (shares.p_values * n_tests < false_alarms) & (
            shares.effect_sizes >= _SMALLEST_EFFECT
        )
        if changes.max(initial=0) > clearest and not (is_vague and clearest):
            clearest, which = changes.max(), int(changes.argmax())
            before = f", against {_percent(shares.old[which])} in training" * is_exact
            message = f"{_percent(shares.new[which])} of the {rows_that(which)}{before}."
    return Drift(drifted=bool(clearest), score=round(min(score, 1), 4), message=message)


def _remark(profile: Profile, sent: Column, name: str, values: Floats | Codes, drift: Drift) -> str:
    if drift.drifted and sent.type == "number" and len(values) > 1 and np.ptp(values) == 0:
        return f" Every value is {values[0]:.6g}."
    if sent.type == "date":
        return " Dates are expected to move on, so later ones are not compared."
    if name not in profile.histograms and name not in profile.levels:
        return (
            " The model does not hold this column's distribution, so only its gaps and values "
            "that training never had were compared. Fit it again to compare all of it."
        )
    return ""


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"
