"""The application: its routers, behind the gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp

from leastwise import __version__
from leastwise.api import inference_protocol, web
from leastwise.api.gateway import Gateway
from leastwise.api.routes import aliases, fit, health, jobs, models, predict, tables
from leastwise.api.service import Service
from leastwise.api.spec import describe
from leastwise.settings import Settings

# These are served by the gateway itself: see `Gateway`. They are included below too.
DIRECT_ROUTERS = [predict.router, inference_protocol.router]


def create_api(**options: Any) -> FastAPI:
    api = FastAPIOffline(
        title="Leastwise",
        version=__version__,
        summary="Fits and serves regression models.",
        static_url="/docs/assets",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, Exception), _leave_to_gateway
        ),
        **options,
    )
    api.include_router(fit.router)
    api.include_router(predict.router)
    api.include_router(tables.router)
    api.include_router(models.router)
    api.include_router(aliases.router)
    api.include_router(jobs.router)
    api.include_router(inference_protocol.router)
    api.include_router(health.router)
    api.include_router(web.router)
    describe(api)
    return api


def create_app(settings: Settings) -> ASGIApp:
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running():
            yield

    return Gateway(create_api(lifespan=lifespan), service, DIRECT_ROUTERS)


async def _leave_to_gateway(_: Request, error: Exception) -> Any:
    raise error
