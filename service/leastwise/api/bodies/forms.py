"""A multipart form: one table, and options as fields."""

from dataclasses import dataclass, field

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from leastwise.api.bodies.spool import SMALL_BYTES, Content, Spool
from leastwise.errors import Invalid, Unreadable
from leastwise.tables.formats.columnar import open_binary


@dataclass
class Form:
    """The table goes to `spool`. It is the field `data`, or a file under any name."""

    spool: Spool
    fields: list[tuple[str, str]] = field(default_factory=list)
    has_table: bool = False
    content_type: str = ""
    filename: str | None = None

    def read(self, content: Content, content_type: str) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise Unreadable("The form's Content-Type has no boundary. Let the client set it.")
        parts = _Parts(self)
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": lambda data, start, end: parts.header.extend(
                        data[start:end]
                    ),
                    "on_header_value": lambda data, start, end: parts.value.extend(data[start:end]),
                    "on_header_end": parts.end_header,
                    "on_headers_finished": parts.start_data,
                    "on_part_data": parts.add_data,
                    "on_part_end": parts.end_data,
                    "on_end": parts.end,
                },
            )
            with open_binary(content) as file:
                while chunk := file.read(SMALL_BYTES):
                    parser.write(chunk)
        except FormParserError:
            raise Unreadable("The body is not a valid multipart form.") from None
        if not parts.ended:
            raise Unreadable("The form ends before its closing boundary.")


class _Parts:
    """Fills a form from the parser's events."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.header, self.value = bytearray(), bytearray()
        self.headers: dict[bytes, bytes] = {}
        self.option: str | None = None  # None within the table
        self.ended = False

    def end_header(self) -> None:
        self.headers[bytes(self.header.lower())] = bytes(self.value)
        self.header, self.value = bytearray(), bytearray()

    def start_data(self) -> None:
        headers, self.headers = self.headers, {}
        disposition = parse_options_header(headers.get(b"content-disposition"))[1]
        name, filename = _text(disposition.get(b"name", b"")), disposition.get(b"filename")
        self.option = None if name == "data" or filename else name
        if self.option is None:
            if self.form.has_table:
                raise Invalid("The form holds two tables. Send one, as the field `data`.")
            self.form.has_table = True
            self.form.content_type = headers.get(b"content-type", b"").decode("latin-1")
            self.form.filename = _text(filename) if filename else None

    def add_data(self, data: bytes, start: int, end: int) -> None:
        if self.option is None:
            self.form.spool.write(memoryview(data)[start:end])
        else:
            self.value += data[start:end]

    def end_data(self) -> None:
        if self.option is not None:
            self.form.fields.append((self.option, _text(self.value)))
        self.value = bytearray()

    def end(self) -> None:
        self.ended = True


def _text(raw: bytes | bytearray) -> str:
    return raw.decode(errors="replace")
