"""Numbers as people write them: `1.234,5`, `$1,200`, `(30)`, `12 %`, `70 kg`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.arrays import Floats, Indices, Mask
from leastwise.tables.options import DecimalMark

# Gaps in a column of numbers or dates. In a category they are levels. The second line has the
# marks of Stata and SAS, Eurostat and NASA, and the third the errors of spreadsheets.
_GAP = (
    r"(?i)^(?:|n/?a|n\.a\.|nan|nat|null|none|nil|missing|<na>|\\n|\?|\.{1,3}|-{1,3}|[–—…]"
    r"|\.[a-z_]|:(?: ?[a-z]{1,3})?|\*+"
    r"|#(?:n/?a|nv|getting_data|[a-z/0_]+[!?]))$"
)
_GAP_PATTERN = re.compile(_GAP)
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|kr\.?|zł|Kč|元)"
_DRESSED = (
    rf"^(?<open>\()?(?<sign>[-+])?\s*(?<before>{_CURRENCY})?\s*(?<inner>[-+(])?\s*"
    r"(?<digits>(?:[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]+)?|[0-9.,]*[0-9]\.?)"
    r"(?:[eE][-+]?[0-9]+)?)(?<minus>-)?(?<shut>\))?"
    rf"(?:\s*(?<after>%|{_CURRENCY})|(?<word>\s[\p{{L}}°]|\s?[\p{{L}}°][\p{{L}}/]{{1,9}}[23]?))?"
    r"(?<close>\))?$"
)
# Excel's accounting format shows zero as a dash: beside the currency, or padded just so.
_ACCOUNTING_ZERO = rf"^(?: -   |\s*{_CURRENCY}\s*-\s*|\s*-\s*{_CURRENCY}\s*)$"
# Thousands in threes, or in India's twos and a three.
_GROUPED = {
    ".": r"^[-+]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?$",
    ",": r"^[-+]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?$",
}
# One cell at a time, for the first rows of a file.
_NUMBER_LIKE = re.compile(r"[-+−(\s$€£¥]*[.,]?\d[\d.,\s'’]*(?:[eE][-+]?\d+)?[-)\s%$€£]*")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SHOWS = {
    mark: re.compile(
        rf"^[-+ $€£]*(?:[\d{other}]*(?:\{mark}\d\d?|\{mark}\d{{4,}})"
        rf"|(?:0|\d{{4,}}|\d+\{other}\d{{3}})\{mark}\d+)[ %€]*$",
        re.MULTILINE,
    )
    for mark, other in (".,", ",.")
}
_DOTTED_MILLIONS = re.compile(r"^[-+ $€£]*[1-9]\d{0,2}\.\d{3}\.\d{3}[ €]*$", re.MULTILINE)


@dataclass(frozen=True)
class Numerals:
    """A column of text, read with each decimal mark. NaN where a cell is no number that way."""

    with_point: Floats
    with_comma: Floats
    unit: str | None

    @property
    def readable(self) -> Mask:
        return np.isfinite(self.with_point) | np.isfinite(self.with_comma)

    @property
    def ambiguous(self) -> Mask:
        return np.abs(self.with_point - self.with_comma) > 0

    @property
    def marks(self) -> set[DecimalMark]:
        """The marks that some cell cannot be read without."""
        point, comma = np.isfinite(self.with_point), np.isfinite(self.with_comma)
        needed: dict[DecimalMark, Mask] = {".": point & ~comma, ",": comma & ~point}
        return {mark for mark, cells in needed.items() if cells.any()}

    def values(self, mark: DecimalMark | None) -> Floats:
        """The numbers, with `mark` deciding the cells that could be read either way."""
        first, second = self.with_point, self.with_comma
        if mark == ",":
            first, second = second, first
        return np.where(np.isnan(first), second, first)


def is_gap(cell: str, more: Collection[str] = ()) -> bool:
    return _GAP_PATTERN.match(cell := cell.strip()) is not None or cell.lower() in more


def without_gaps(text: pl.Series, more: Collection[str] = ()) -> pl.Series:
    """Stripped text, null wherever it spells a gap."""
    text = text.str.replace(_ACCOUNTING_ZERO, "0").str.strip_chars()
    gaps = text.str.contains(_GAP)
    if more:
        gaps |= text.str.to_lowercase().is_in(list(more))
    return text.set(gaps.fill_null(False), None) if gaps.any() else text


def read_numerals(
    text: pl.Series, counts: Indices | None = None, unit: str | None = None
) -> Numerals:
    """Read text that has been through `without_gaps`.

    Each cell stands for `counts` rows, or else for one. `unit` is the one seen in training.
    """
    scale: Floats | float = 1.0
    if text.str.contains(r"[^-+0-9.,eE]|[0-9]-").any():
        counts = np.ones(len(text), np.int64) if counts is None else counts
        text, scale, unit = _undress(text, pl.Series(counts), unit)
    with_point = _cast(text, ".", ",")
    with_comma = _cast(text, ",", ".")
    return Numerals(with_point / scale, with_comma / scale, unit)


def _cast(text: pl.Series, mark: str, grouping: str) -> Floats:
    has_grouping = text.str.contains(grouping, literal=True).fill_null(False)
    if has_grouping.any():
        text = text.set(has_grouping & ~text.str.contains(_GROUPED[mark]), None)
        text = text.str.replace_all(grouping, "", literal=True)
    if mark == ",":
        text = text.str.replace(",", ".", literal=True)
    values: Floats = text.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isinf(values), np.nan, values)


def _undress(
    text: pl.Series, counts: pl.Series, unit: str | None
) -> tuple[pl.Series, Floats, str | None]:
    """Each cell's digits, what to divide them by for its sign and percent, and the column's unit.

    A cell in another unit than the rest is left unread: euros are not dollars.
    """
    plain = text.str.normalize("NFKC").str.replace_all("[−–]", "-")
    parts = plain.str.extract_groups(_DRESSED).struct.unnest()
    opens = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    closes = pl.col("shut").is_not_null() | pl.col("close").is_not_null()
    minuses = pl.sum_horizontal(pl.col("sign", "inner", "minus").eq_missing("-")) + opens
    is_hyphenated = pl.col("minus").is_not_null() & pl.col("word").is_not_null()  # "2-door"
    is_sound = (opens == closes) & (minuses < 2) & ~is_hyphenated
    digits, units, is_word, negative = parts.select(
        pl.when(is_sound).then(pl.col("digits").str.replace_all("[ '’]", "")),
        unit=pl.coalesce(pl.col("word").str.strip_chars(), "after", "before"),
        is_word=pl.col("word").is_not_null(),
        negative=minuses > 0,
    ).get_columns()
    is_percent = units.eq_missing("%")
    misfit = pl.repeat(False, len(text), eager=True)
    if unit is None:
        unit = _commonest(units, counts)
        if unit and not _is_shared(digits, units.eq_missing(unit), counts * text.is_not_null()):
            unit = _commonest(units.set(is_word, None), counts)
    if is_percent.any():  # beside 12%, a bare 15 could be either 15% or 1,500%
        bare = units.is_null() & digits.str.contains("[1-9]").fill_null(False)
        misfit = bare if (counts * bare).sum() <= (counts * is_percent).sum() else is_percent
    misfit = misfit | (units.is_not_null() & units.ne_missing(unit))
    scale = np.where(negative.to_numpy(), -1.0, 1.0) * np.where(is_percent.to_numpy(), 100, 1)
    return digits.set(misfit, None), scale, unit


def _commonest(units: pl.Series, counts: pl.Series) -> str | None:
    if not units.count():
        return None
    totals = pl.DataFrame({"unit": units, "n": counts}).drop_nulls().group_by("unit").sum()
    return str(totals.sort("n", "unit", descending=[True, False]).item(0, 0))


def _is_shared(digits: pl.Series, has_word: pl.Series, counts: pl.Series) -> bool:
    """A word is a unit if all cells have it, or most cells and many numbers. "2Story" is not."""
    n_filled, n_with_word = int(counts.sum()), int(counts.filter(has_word).sum())
    n_others, share = n_filled - n_with_word, n_with_word / n_filled
    # The more cells lack the word, the more distinct numbers must have it.
    needed = 5 if n_others <= 2 else 8 if share >= 0.8 else 20
    return not n_others or (share > 0.5 and digits.filter(has_word).n_unique() >= needed)


def beyond_doubt(number: str) -> str:
    """A number's text. A fourth decimal keeps 1.234 from being taken for a thousand and more."""
    return number + "0" if _EITHER_MARK.fullmatch(number) else number


def looks_like_number(cell: str) -> bool:
    return len(cell) < 400 and _NUMBER_LIKE.fullmatch(cell) is not None


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells show beyond doubt."""
    lines = "\n".join(cells)
    return {mark for mark, shows in _SHOWS.items() if mark in lines and shows.search(lines)}


def may_group_by_points(cells: Iterable[str]) -> bool:
    """Whether these cells give reason to think that `1.234` is above a thousand."""
    lines = "\n".join(cells)
    return "," in marks_shown([lines]) or _DOTTED_MILLIONS.search(lines) is not None
