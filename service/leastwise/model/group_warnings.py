"""What a row's own group never saw, though the training table as a whole may have."""

import numpy as np

from leastwise.arrays import Codes, Floats, Indices, Mask, compiled
from leastwise.errors import Notice, counted, quote
from leastwise.features.layout import Layout
from leastwise.model.functions.grouped import Grouped
from leastwise.model.inputs import Inputs

# A column's `factor` is under 1 / its range. So this far from its mean, in those units, a value is
# over half a range beyond the range.
_FAR = 1.5


def add_group_warnings(
    function: Grouped, layout: Layout, inputs: Inputs, wanted: Mask | None, sought: int | None
) -> None:
    """`sought` is the place of a numeric column that was not read."""
    by, members = layout.categories[-1].column.name, function.members(inputs.codes)
    skipped = layout.number_places.get(layout.exposure or "", -1), -1 if sought is None else sought
    known = function.scales.means, function.scales.factors, function.term_means, layout.level_starts
    odd, any_odd = _oddities(inputs.numbers, inputs.codes, members, *known, skipped)
    if not any_odd:
        return
    if wanted is not None:
        odd &= wanted[:, None]
    for notice in inputs.warnings:
        if (notice.code, notice.column) == ("unseen", by):
            notice.message = notice.message.replace("column's average effect", "pooled model")
    said = {(notice.code, notice.column) for notice in inputs.warnings}
    columns = [*layout.numbers, *layout.category_columns]
    for place in np.flatnonzero(odd.any(axis=0))[:20]:
        name, rows = columns[place].name, odd[:, place]
        code, what, done = "extrapolation", "is far outside its group's training range", ""
        if name == by:
            rows = rows & (inputs.codes[:, -1] >= 0)
            code, what = "pooled", "has a group with no model of its own"
            done = " The pooled model was used."
        elif place >= len(layout.numbers):
            code, what = "unseen", "has a level that its group's training rows lacked"
            done = " The column's average effect in that group was used."
        if rows.any() and (code, name) not in said:
            where = f"in {counted(rows.sum(), 'row')}, first in row {rows.argmax()}"
            message = f"{quote(name)} {what} {where}.{done}"
            inputs.warnings.append(Notice(code=code, column=name, message=message))


@compiled()
def _oddities(
    numbers: Floats,
    codes: Codes,
    members: Indices,
    means: Floats,
    factors: Floats,
    term_means: Floats,
    level_starts: Indices,
    skipped: tuple[int, int],
) -> tuple[Mask, bool]:
    """(rows, numbers and categories), and whether any is set. The last marks the pooled rows."""
    width, count = numbers.shape[1], 0
    odd = np.zeros((len(members), width + codes.shape[1]), np.bool_)
    for i, member in enumerate(members):
        if member == len(means) - 1:
            odd[i, -1] = True
            count += 1
            continue
        for j in range(width):
            distance, factor = abs(numbers[i, j] - means[member, j]), factors[member, j]
            is_far = distance * factor > _FAR if factor else distance > 1e-6 * abs(means[member, j])
            if is_far and j != skipped[0] and j != skipped[1]:
                odd[i, j] = True
                count += 1
        for j in range(codes.shape[1] - 1):
            if codes[i, j] >= 0 and term_means[member, level_starts[j] + codes[i, j]] == 0:
                odd[i, width + j] = True
                count += 1
    return odd, count > 0
