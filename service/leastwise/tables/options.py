"""What a request may say about how its table is read."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Format = Literal["csv", "tsv", "parquet", "arrow", "xlsx", "xls", "xlsb", "ods", "json", "jsonl"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Names = Annotated[list[str], Field(fail_fast=True)]
Spelled = Annotated[str, Field(coerce_numbers_to_str=True, max_length=100)]


class ReadOptions(BaseModel):
    """Each is found from the table itself, and is needed only where that is ambiguous."""

    model_config = ConfigDict(extra="forbid")

    # True where each row gets an answer, so that a row which may be data is never left out.
    keeps_every_row: ClassVar[bool] = False

    format: Format | None = Field(
        None, description="The file's format, where its media type or name does not tell."
    )
    columns: Names | None = Field(
        None, description="Names for the columns of a bare `X`, or of a file with no header."
    )
    sheet: str | None = Field(
        None,
        description="The sheet of a workbook, by name or from 1. "
        "Default: the first visible one that holds a table.",
    )
    lines: str | None = Field(
        None,
        pattern=r"^([1-9][0-9]{0,11})?:([1-9][0-9]{0,11})?$",
        description="The lines that hold the table, header included, as in `5:40`, `5:` or `:40`.",
    )
    gaps: Annotated[list[Spelled], Field(fail_fast=True, max_length=100)] | None = Field(
        None,
        description="More spellings of a gap, such as `-200` or `refused`. "
        "`none` turns off the guessing of numeric codes.",
    )
    separator: str | None = Field(
        None,
        pattern=r"^(tab|space|[\t !#-/:-@\[-`{-~])$",
        description="The character between the cells of a text file, or `tab` or `space`.",
    )
    encoding: str | None = Field(
        None, max_length=40, description="A text file's encoding, such as `utf-8` or `cp1252`."
    )
    decimal: DecimalMark | None = Field(
        None, description="The decimal mark, which settles whether `1,234` is above a thousand."
    )
    date_order: DateOrder | None = Field(
        None, description="The order of day, month and year, which settles `01/02/2024`."
    )

    @field_validator("lines")
    @classmethod
    def _in_order(cls, lines: str | None) -> str | None:
        first, _, last = (lines or "").partition(":")
        if first and last and int(last) < int(first):
            raise ValueError("the last line is above the first")
        return lines

    @property
    def line_span(self) -> tuple[int | None, int | None]:
        first, _, last = (self.lines or "").partition(":")
        return int(first) if first else None, int(last) if last else None

    @property
    def more_gaps(self) -> tuple[str, ...]:
        """In lower case, as cells are compared with them."""
        return tuple(gap.strip().lower() for gap in self.gaps or () if gap != "none")
