"""From bytes to text."""

import codecs
import re

import chardet

from leastwise.errors import Invalid, Notice, Unreadable, quote

EVIDENCE_BYTES = 1 << 22  # how much of a file tells its encoding

_FOREIGN_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]+\w*")


def encoding_of(content: bytes, named: str | None) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    found = named or chardet.detect(content, encoding_era=era, max_bytes=EVIDENCE_BYTES)["encoding"]
    if found is None:
        raise Unreadable("The file is not text. Set `format` to what it is, or save it as CSV.")
    try:
        "".encode(found)
    except (LookupError, ValueError):
        raise Invalid(f"{quote(found)} is no encoding. Set `encoding` to utf-8, say.") from None
    return codecs.lookup(found).name


def encoding_notices(encoding: str, utf8: bytes) -> list[Notice]:
    """Outside Unicode, the bytes do not prove their encoding, so show what came of it."""
    if encoding.startswith(("utf", "ascii")) or utf8.isascii():
        return []
    word = _FOREIGN_WORD.search(utf8[: 1 << 16].decode(errors="ignore"))
    example = f", which gives {quote(word[0])}" if word else ""
    message = f"The file was read as {encoding}{example}. If text looks wrong, set `encoding`."
    return [Notice(code="encoding", message=message)]


def as_utf8(content: bytes, encoding: str) -> bytes:
    if encoding not in ("ascii", "utf-8"):
        content = decode(content, encoding).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def decode(content: bytes, encoding: str = "utf-8", first_line: int = 1) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise Unreadable(
            f"Line {line} is not {encoding} text. Set `encoding` to the file's own, "
            "such as cp1252, or save it as UTF-8."
        ) from None
