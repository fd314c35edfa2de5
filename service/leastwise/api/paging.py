"""Long lists, a page at a time."""

from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Any

from fastapi import Query
from starlette.responses import Response

from leastwise.api.replies import json_reply
from leastwise.model.model import ID_PATTERN

Limit = Annotated[int, Query(description="The most to list. Default: 100.", ge=1, le=1000)]
IdCursor = Annotated[str | None, Query(description="A page's `next`.", pattern=f"{ID_PATTERN}|^$")]


def page_reply(field: str, items: Iterable[dict[str, Any]], limit: int, key: str) -> Response:
    """`next` is the `key` of the page's last item, if more follow."""
    found = list(islice(items, limit + 1))
    following = found[limit - 1][key] if len(found) > limit else None
    return json_reply({field: found[:limit], "next": following})
