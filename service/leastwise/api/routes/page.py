"""The web page and the API reference: static files that use only the public API."""

from pathlib import Path

import fastapi_offline
from fastapi import APIRouter, HTTPException
from starlette.responses import FileResponse

from leastwise.report.policy import STYLESHEET_HASH

router = APIRouter(include_in_schema=False)

# The report is shown in a frame that inherits this policy, so its stylesheet is allowed too.
PAGE_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {STYLESHEET_HASH}; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": PAGE_POLICY,
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # modules of two releases must never meet
}
_MEDIA_TYPES = {
    ".css": "text/css",
    ".csv": "text/csv",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    path.name: path
    for path in (
        *Path(__file__).parent.with_name("static").iterdir(),
        *Path(fastapi_offline.__file__).with_name("static").glob("swagger-ui*"),
    )
    if path.suffix in _MEDIA_TYPES
}


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> FileResponse:
    return await static_file("index.html")


@router.api_route("/docs", methods=["GET", "HEAD"])
async def docs() -> FileResponse:
    return await static_file("docs.html")


@router.api_route("/static/{name}", methods=["GET", "HEAD"])
async def static_file(name: str) -> FileResponse:
    if (path := _FILES.get(name)) is None:
        raise HTTPException(404)
    return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
