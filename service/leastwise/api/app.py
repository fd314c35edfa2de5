"""The application: its routers, behind the middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp

from leastwise import __version__
from leastwise.api.middleware import Middleware
from leastwise.api.proxying import Prefixed, with_cors
from leastwise.api.routes import aliases, fit, health, jobs, models, page, predict, tables
from leastwise.api.spec import describe
from leastwise.api.state import ServerState
from leastwise.api.v2 import routes as v2
from leastwise.settings import Settings
from leastwise.workers.forks import ForkServer

# These are served by the middleware itself: see `Middleware`. They are included below too.
DIRECT_ROUTERS = [predict.router, v2.router]


def create_api(**options: Any) -> FastAPI:
    api = FastAPI(
        title="Leastwise",
        version=__version__,
        summary="Fits and serves regression models.",
        docs_url=None,  # the page's router has its own
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, Exception), _leave_to_middleware
        ),
        **options,
    )
    api.include_router(fit.router)
    api.include_router(predict.router)
    api.include_router(tables.router)
    api.include_router(models.router)
    api.include_router(aliases.router)
    api.include_router(jobs.router)
    api.include_router(v2.router)
    api.include_router(health.router)
    api.include_router(page.router)
    describe(api)
    return api


def create_app(settings: Settings, forks: ForkServer) -> ASGIApp:
    state = ServerState(settings, forks)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with state.running():
            yield

    prefix = settings.root_path
    api = create_api(lifespan=lifespan, servers=[{"url": prefix}] if prefix else None)
    app: ASGIApp = Middleware(api, state, DIRECT_ROUTERS)
    if prefix:
        app = Prefixed(app, prefix, [*api.openapi()["paths"], "/docs", "/static"])
    return with_cors(app, settings.cors_origins) if settings.cors_origins else app


async def _leave_to_middleware(_: Request, error: Exception) -> Any:
    raise error
