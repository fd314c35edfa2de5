"""Which data a model was fitted on."""

from pydantic import AwareDatetime

from leastwise.fields import Stored, optional


class SourceFile(Stored):
    name: str
    size: int
    modified_at: AwareDatetime


class Origin(Stored):
    sha256: str | None = optional("Of the file that was sent, or of the whole JSON body.")
    format: str | None = optional("That the file's name, media type or `format` gave it.")
    source: str | None = optional("The pattern, if the table was files on the server.")
    files: list[SourceFile] | None = optional("What `source` matched. Not for a read key.")
