"""From bytes to text."""

import codecs
import re

import chardet

from leastwise.errors import Invalid, Notice, Unreadable, quote

_BLOCK = 1 << 15
# Digits, spaces and punctuation, unless a control byte beside them shows that they are UTF-16.
_BETWEEN_WORDS = re.compile(rb"(?<![\0-\r -?])[\t-\r -?]++(?![\0-\x08])")
_NOT_PLAIN = re.compile(rb"[^\t-\r -~]")
_FOREIGN_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]+\w*")


def encoding_of(content: bytes, named: str | None) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    found = named or chardet.detect(_words(content), encoding_era=era)["encoding"]
    if found is None:
        raise Unreadable("The file is not text. Set `format` or `encoding`, or save it as CSV.")
    try:
        "".encode(found)
    except (LookupError, ValueError):
        raise Invalid(f"{quote(found)} is no encoding. Set `encoding` to utf-8, say.") from None
    return codecs.lookup(found).name


def _words(content: bytes) -> bytes:
    """Some of a table's words that are more than plain ASCII, each once.

    chardet expects prose. Given rows of numbers, it takes the `°C` of a header for Thai.
    """
    blocks = range(0, len(content), _BLOCK)
    start = next((at for at in blocks if not content[at : at + _BLOCK].isascii()), None)
    text = content[:256] if start is None else content[start : start + 2 * _BLOCK]
    return b" ".join(filter(_NOT_PLAIN.search, dict.fromkeys(_BETWEEN_WORDS.split(text))))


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
