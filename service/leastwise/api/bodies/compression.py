"""The values of Content-Encoding that are read."""

import zlib
from collections.abc import Callable, Iterator

from leastwise.api.bodies.spool import SMALL_BYTES, Content
from leastwise.errors import Unreadable
from leastwise.tables.formats.columnar import open_binary
from leastwise.tables.read import gunzipped


def _inflated(content: Content) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    try:
        with open_binary(content) as file:
            while not stream.eof:
                packed = stream.unconsumed_tail or file.read(SMALL_BYTES)
                if not ((chunk := stream.decompress(packed, SMALL_BYTES)) or packed):
                    raise zlib.error
                yield chunk
            if stream.unused_data or file.read(1):
                raise zlib.error
    except zlib.error:
        raise Unreadable(
            "The body is not one whole zlib stream, which is what Content-Encoding: deflate means."
        ) from None


# Each gives a megabyte at a time, so that the caller can stop at its limit.
UNPACKERS: dict[str, Callable[[Content], Iterator[bytes]]] = {
    "gzip": gunzipped,
    "x-gzip": gunzipped,
    "deflate": _inflated,
}
