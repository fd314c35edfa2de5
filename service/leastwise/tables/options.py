"""What a request may say about how its table is read."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Format = Literal["csv", "tsv", "parquet", "arrow", "xlsx", "json", "jsonl"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Names = Annotated[list[str], Field(fail_fast=True)]


class ReadOptions(BaseModel):
    """Each is found from the table itself, and is needed only where that is ambiguous."""

    model_config = ConfigDict(extra="forbid")

    format: Format | None = Field(
        None, description="The file's format, where its media type or name does not tell."
    )
    columns: Names | None = Field(
        None, description="Names for the columns of a bare `X`, or of a file with no header."
    )
    sheet: str | None = Field(
        None, description="The sheet of a workbook, by name or from 1. Default: the first."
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
