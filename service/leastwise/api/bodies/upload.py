"""From a request's body, in any of its forms, to options and a table."""

import codecs
import hashlib
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Generic, NamedTuple, Self, TypeVar
from urllib.parse import parse_qsl

from python_multipart.multipart import parse_options_header

from leastwise.api.bodies.compression import UNPACKERS
from leastwise.api.bodies.forms import Form
from leastwise.api.bodies.options import Pairs, read_options
from leastwise.api.bodies.plain_arrow import read_plain_arrow
from leastwise.api.bodies.spool import SMALL_BYTES, Content, Spool, size_of
from leastwise.errors import Invalid, TooLarge, UnsupportedFormat
from leastwise.store.disk import Disk
from leastwise.tables.formats.columnar import open_binary
from leastwise.tables.formats.json_body import JsonBody, read_json_body
from leastwise.tables.limits import Limits, as_bytes
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import format_of, read_table
from leastwise.tables.table import Table

Kind = TypeVar("Kind", bound=ReadOptions)

JSON = "application/json"
FORM = "multipart/form-data"
_CURLS_DEFAULT = "application/x-www-form-urlencoded"
_MAY_BE_JSON = (JSON, _CURLS_DEFAULT, "text/plain", "")
_SPELT_OUT = ("json", "jsonl", "csv", "tsv")
_SMALL_CELLS, _SMALL_COLUMNS = 100_000, 1000
_HASHED_AT_ONCE = 1 << 23  # bytes; between blocks, the hashing thread must wait for the GIL
_READING_OPTIONS = frozenset(ReadOptions.model_fields) - {"format"}


class Upload(NamedTuple):
    """What a request sent, in a form that can go to a worker process."""

    content: Content
    content_type: str
    encoding: str
    query: bytes

    @property
    def is_small(self) -> bool:
        return isinstance(self.content, bytes)

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()

    @property
    def may_hold_options(self) -> bool:
        return self.media_type in (FORM, *_MAY_BE_JSON)

    @property
    def query_pairs(self) -> Pairs:
        return _pairs_of(self.query)


@lru_cache(maxsize=16)  # a client sends the same query again and again
def _pairs_of(query: bytes) -> Pairs:
    return tuple(parse_qsl(query.decode(errors="replace")))


class _File(NamedTuple):
    content: Content
    content_type: str
    name: str | None

    def format(self, options: ReadOptions) -> str:
        return format_of(self.content_type, self.name, options)

    @property
    def charset(self) -> str:
        return parse_options_header(self.content_type)[1].get(b"charset", b"").decode("latin-1")


class Decoder:
    """Opens uploads within limits. What it gives lasts until the `with` block ends."""

    def __init__(self, disk: Disk, limits: Limits) -> None:
        self.limits = limits
        self._disk = disk
        self._spools: list[Spool] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for spool in self._spools:
            spool.close()

    def content(self, upload: Upload) -> Content:
        """The body, decompressed."""
        if upload.encoding not in UNPACKERS:
            return upload.content
        spool = self._spool()
        for chunk in UNPACKERS[upload.encoding](upload.content):
            spool.write(chunk)
        return spool.content

    def open(self, upload: Upload, kind: type[Kind]) -> "Submission[Kind]":
        """Check the options. A file is read only when its table is asked for."""
        content, media_type, pairs = self.content(upload), upload.media_type, upload.query_pairs
        source: JsonBody | _File | None
        if not size_of(content):
            source = None
        elif media_type == FORM:
            form = self._form(content, upload)
            pairs, content = [*pairs, *form.fields], form.spool.content
            file = _File(content, form.content_type, form.filename)
            source = file if form.has_table else None
        elif _is_json_body(content, media_type, pairs):
            source = read_json_body(content, self.limits.max_cells)
        else:
            source = _File(content, upload.content_type, None)
        options = read_options(kind, pairs, source.options if isinstance(source, JsonBody) else {})
        return Submission(options, content, source, self)

    def fingerprint(self, upload: Upload) -> str:
        """The same for a request that is sent again, though its form has a new boundary."""
        content, pairs = self.content(upload), upload.query_pairs
        if upload.media_type == FORM:
            form = self._form(content, upload)
            pairs, content = [*pairs, *form.fields], form.spool.content
        return sha256_of(ascii([sha256_of(content), sorted(pairs, key=itemgetter(0))]).encode())

    def _form(self, content: Content, upload: Upload) -> Form:
        form = Form(self._spool())
        form.read(content, upload.content_type)
        return form

    def read_file(self, file: _File, options: ReadOptions) -> Table:
        return read_table(file.content, file.format(options), options, self.limits, file.charset)

    def _spool(self) -> Spool:
        self._spools.append(Spool(self._disk, self.limits.max_bytes))
        return self._spools[-1]


class SmallDecoder(Decoder):
    """For the event loop. It raises TooLarge for whatever belongs in a worker process.

    Nothing bounds the server process's memory, so this reads only formats in which every cell is
    spelt out. With `limits`, that also holds it to milliseconds.
    """

    def __init__(self, disk: Disk, limits: Limits) -> None:
        cells, size = min(_SMALL_CELLS, limits.max_cells), min(SMALL_BYTES, limits.max_bytes)
        super().__init__(disk, Limits(cells, size, _SMALL_COLUMNS))

    def read_file(self, file: _File, options: ReadOptions) -> Table:
        format = file.format(options)
        if format in _SPELT_OUT:
            return super().read_file(file, options)
        if format == "arrow" and _READING_OPTIONS.isdisjoint(options.model_fields_set):
            table = read_plain_arrow(as_bytes(file.content), self.limits)
            if table is not None:
                return table
        raise TooLarge("This file may unpack to a great deal.")

    def _spool(self) -> Spool:
        return Spool(self._disk, self.limits.max_bytes)  # too small to need a file, or closing


@dataclass
class Submission(Generic[Kind]):
    options: Kind
    content: Content  # the file, or the whole of a JSON body
    _source: JsonBody | _File | None
    _decoder: Decoder

    @property
    def has_table(self) -> bool:
        source = self._source
        if isinstance(source, JsonBody):
            return source.X is not None or source.data is not None
        return source is not None

    def format(self) -> str | None:
        """The file's, as far as its name, its media type or the options tell."""
        return self._source.format(self.options) if isinstance(self._source, _File) else None

    def table(self, target: str | None = None) -> Table | None:
        """`target` names the column that a bare `y` becomes."""
        source = self._source
        if not isinstance(source, _File):
            return source.table(self.options, target) if source else None
        return self._decoder.read_file(source, self.options)

    def required_table(self) -> Table:
        if (table := self.table()) is None:
            raise Invalid(
                "The request holds no table. Send JSON with `X` or `data`, a file as the body, or "
                "a form with the file as `data`."
            )
        return table


def sha256_of(content: Content) -> str:
    digest = hashlib.sha256()
    with open_binary(content) as file:
        while block := file.read(_HASHED_AT_ONCE):
            digest.update(block)
    return digest.hexdigest()


def _is_json_body(content: Content, media_type: str, pairs: Pairs) -> bool:
    """Whether this is an object with a table and options in it, rather than a file of rows."""
    if media_type == JSON and not pairs and isinstance(content, bytes) and content[:1] == b"{":
        return True  # as below, but a small prediction has no time for that
    if media_type not in _MAY_BE_JSON or dict(pairs).get("format", "json") != "json":
        return False
    with open_binary(content) as file:
        start = file.read(SMALL_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith((b"{", b"[")):
        return start.startswith(b"{")
    if media_type == _CURLS_DEFAULT and b"\n" not in start and b"\0" not in start:
        raise UnsupportedFormat(
            "The body is neither JSON nor a file with lines; curl's -d removes line ends. Send a "
            "file by -F data=@FILE, or by --data-binary @FILE with `Content-Type: text/csv`."
        )
    return media_type == JSON
