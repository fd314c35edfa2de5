"""Names that point to models. Each use reads the file, so every replica sees a move at once."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from leastwise.errors import Invalid, NotFound, Stale, quote
from leastwise.model.model import ID_PATTERN
from leastwise.store.disk import Disk
from leastwise.store.models import file_in, is_id, names_in

log = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
_NAME = re.compile(NAME_PATTERN)
_MOVES_KEPT = 100


class Move(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str = Field(pattern=ID_PATTERN)
    moved_at: datetime


class Alias(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    name: str = Field(examples=["live"])
    model_id: str = Field(pattern=ID_PATTERN)
    history: list[Move] = Field(
        description="The last 100 moves, the current one first.", min_length=1
    )

    @property
    def etag(self) -> str:
        """Every move changes it, also one back to an earlier model."""
        move = f"{self.model_id} {self.history[0].moved_at.isoformat()}"
        return f'"{hashlib.sha256(move.encode()).hexdigest()[:16]}"'


@dataclass(frozen=True)
class Precondition:
    """A request's If-Match and If-None-Match headers: each `*`, a list of ETags, or absent."""

    match: str | None = None
    none_match: str | None = None

    def check(self, name: str, alias: Alias | None) -> None:
        def names_it(tags: str) -> bool:
            # A proxy that compresses a reply marks its ETag as weak, and shells drop quotes.
            bare = {tag.strip().removeprefix("W/").strip('"') for tag in tags.split(",")}
            return alias is not None and not bare.isdisjoint(["*", alias.etag.strip('"')])

        now = f"points to {alias.model_id}" if alias else "does not exist"
        if self.match is not None and not names_it(self.match):
            raise Stale(
                f"If-Match is not the ETag of alias {quote(name)}, which now {now}. Nothing was "
                "changed. GET it, and decide again."
            )
        if self.none_match is not None and names_it(self.none_match):
            raise Stale(f"Alias {quote(name)} {now}, and If-None-Match forbids a change to it.")


_parse = lru_cache(maxsize=256)(Alias.model_validate_json)


class Aliases:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._folder = disk.root / "aliases"

    def by_name(self, after: str = "") -> Iterator[Alias]:
        for name in names_in(self._folder):
            if name > after and (alias := self.find(name)):
                yield alias

    def find(self, name: str) -> Alias | None:
        with suppress(NotFound):
            return self.get(name)
        return None

    def __contains__(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and file_in(self._folder, name).is_file()

    def get(self, name: str) -> Alias:
        try:
            with self._path(name).open("rb", buffering=0) as file:
                return _parse(file.readall())
        except (ValidationError, IsADirectoryError, PermissionError):
            log.error("a file in %s is damaged and is left in place", self._folder)
            raise NotFound(f"The file of alias {quote(name)} is damaged. PUT it again.") from None
        except (FileNotFoundError, Invalid):
            raise NotFound(f"There is no alias {quote(name)}. GET /aliases lists them.") from None

    def move(self, name: str, model_id: str) -> Alias:
        path, present = self._path(name), self.find(name)
        history = present.history if present else []
        if not history or history[0].model_id != model_id:
            history = [Move(model_id=model_id, moved_at=datetime.now(UTC)), *history]
        alias = Alias(name=name, model_id=model_id, history=history[:_MOVES_KEPT])
        self._disk.write(path, alias.model_dump_json(indent=2).encode())
        return alias

    def delete(self, name: str) -> None:
        if name not in self:
            self.get(name)  # which says why not. A damaged file may be deleted.
        self._disk.delete(self._path(name))

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name) or is_id(name):
            raise Invalid(
                f"{quote(name)} can't name an alias. Use up to 64 letters, digits, dots, hyphens "
                "and underscores, start with a letter or digit, and avoid the form of a model's id."
            )
        return file_in(self._folder, name)
