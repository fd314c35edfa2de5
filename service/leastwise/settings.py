"""What an operator may set, each as a LEASTWISE_ variable and, keys apart, as a flag."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import DirectoryPath, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from leastwise import cgroups
from leastwise.cores import core_count

MB = 2**20
KEYS = ("api_key", "read_key")


def variable(setting: str) -> str:
    return f"LEASTWISE_{setting.upper()}"


def machine_memory(root: Path = cgroups.ROOT) -> int:
    """The machine's memory in bytes, capped by any limit on this process."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *cgroups.memory_limits(root)])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=variable(""), env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", description="the address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="the port to listen on")
    data_dir: Path = Field(Path("leastwise-data"), description="where models are kept")
    workers: int = Field(1, ge=1, description="server processes")

    api_key: SecretStr | None = None
    read_key: SecretStr | None = None
    open: bool = Field(False, description="serve beyond loopback with no key")
    allowed_hosts: Annotated[list[str], NoDecode] = Field(
        [], description="host names that requests may use, comma-separated; * for any"
    )
    cors_origins: Annotated[list[str], NoDecode] = Field(
        [], description="origins whose pages may call the service, comma-separated; * for any"
    )
    root_path: str = Field("", description="the prefix that a proxy serves it under, such as /ml")

    max_body_mb: float = Field(1024, gt=0, description="the largest body, also once decompressed")
    max_stall_seconds: float = Field(120, gt=0, description="the longest wait for a body's next MB")
    max_memory_mb: int = Field(
        machine_memory() * 3 // 5 // MB, ge=1, description="memory of all running work"
    )
    max_cells: int = Field(
        min(500_000_000, machine_memory() // 40), ge=1, description="rows × columns of a table"
    )
    max_terms: int = Field(20_000, ge=1, description="terms of a model, after expansion")
    max_fit_seconds: float = Field(3600, gt=0, description="the longest that a fit may run")
    concurrent_fits: int = Field(
        max(2, core_count() // 2), ge=1, description="fits that a server process runs at once"
    )
    queue_size: int = Field(64, ge=0, description="fits that may wait in a server process")
    cache_mb: float = Field(256, ge=0, description="loaded models in a server process")
    job_expiry_seconds: float = Field(86_400, gt=0, description="how long an ended job is kept")
    drain_seconds: int = Field(30, ge=0, description="how long work may go on after SIGTERM")

    source_root: DirectoryPath | None = Field(None, description="the folder that `source` reads")
    dask_scheduler: str | None = Field(None, description="the Dask scheduler for `source`")

    access_log: bool = Field(True, description="log a line for each request")
    debug: bool = Field(False, description="log unexpected errors' messages, which may quote data")

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * MB)

    @property
    def has_key(self) -> bool:
        return bool(self.api_key or self.read_key)

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: Any) -> Any:
        """Kubernetes sets LEASTWISE_PORT=tcp://… in every pod beside a Service named leastwise."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @field_validator("allowed_hosts", "cors_origins", mode="before")
    @classmethod
    def _split_at_commas(cls, hosts: Any) -> Any:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("cors_origins")
    @classmethod
    def _as_browsers_spell_them(cls, origins: list[str]) -> list[str]:
        spelt = [
            re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", o.rstrip("/")) for o in origins
        ]
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/*?#]+", origin) for origin in spelt):
            raise ValueError("an origin is a scheme and a host, such as https://app.example")
        return spelt

    @field_validator("root_path")
    @classmethod
    def _with_one_slash(cls, path: str) -> str:
        path = f"/{path.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~:@+-]*)*", path, re.ASCII):
            raise ValueError("it is only a path of letters, digits and ._~-, such as /ml")
        return path

    @field_validator(*KEYS, mode="before")
    @classmethod
    def _strip(cls, key: Any) -> Any:
        """A key from a secret's file often ends in a newline, which no header can carry."""
        return key.strip() if isinstance(key, str) else key

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not (is_loopback(self.host) or self.has_key or self.open):
            raise ValueError(
                f"anyone who reaches {self.host} could read and delete models. Set "
                "LEASTWISE_API_KEY, or pass --open (LEASTWISE_OPEN=true) if that is intended"
            )
        if "*" in self.cors_origins and not self.has_key:
            raise ValueError(
                "with LEASTWISE_CORS_ORIGINS=*, any page that a user visits could read and delete "
                "models. Name the origins, or set LEASTWISE_API_KEY"
            )
        if self.api_key and self.api_key == self.read_key:
            raise ValueError("LEASTWISE_READ_KEY must differ from LEASTWISE_API_KEY")
        return self
