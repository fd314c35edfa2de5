"""One JSON file a model. Models never change, so a loaded one is good while its file stays."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from leastwise.errors import Invalid, LeastwiseError, NotFound, quote
from leastwise.model.migrations import READABLE_VERSIONS
from leastwise.model.model import ID_PATTERN, Model, ModelSummary
from leastwise.store.cache import Cache
from leastwise.store.disk import Disk

log = logging.getLogger(__name__)

is_id = re.compile(ID_PATTERN).fullmatch

_HEAD_LINES = 2 + len(ModelSummary.model_fields)  # after the brace and format_version
_NAME_LINE = re.compile(rb'\n  "name": (.*),\n  "algorithm"')
_ENDING = b"\n}\n"


def no_such_model(reference: str) -> NotFound:
    return NotFound(f"No model has the id or alias {quote(reference)}. GET /models lists them.")


@lru_cache(maxsize=4096)  # joining paths would be a tenth of a small prediction's time
def file_in(folder: Path, name: str) -> Path:
    return folder / f"{name}.json"


def names_in(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.json"))


class _Loaded(NamedTuple):
    model: Model
    path: str  # as text, which is quicker to look up on each prediction
    written: int


class Models:
    def __init__(self, disk: Disk, cache_bytes: float) -> None:
        self._disk = disk
        self._folder = disk.root / "models"
        self._cache = Cache[_Loaded](cache_bytes)
        self._loading = threading.Lock()
        self._damaged: dict[str, int] = {}  # with the file's time, so that a repair is noticed

    def path(self, model_id: str) -> Path:
        if not is_id(model_id):
            raise no_such_model(model_id)
        return file_in(self._folder, model_id)

    def exists(self, model_id: str) -> bool:
        return self.path(model_id).exists()

    def save(self, model_id: str, content: bytes) -> None:
        self._disk.write(self.path(model_id), content)

    def delete(self, model_id: str) -> None:
        if not self.exists(model_id):
            raise no_such_model(model_id)
        self._disk.delete(self.path(model_id))
        self._cache.discard(model_id)

    def loaded(self, model_id: str) -> Model | None:
        """The model, if it is in memory and its file has not been deleted or imported anew."""
        if (cached := self._cache.get(model_id)) is None:
            return None
        try:
            if os.stat(cached.path).st_mtime_ns == cached.written:  # noqa: PTH116
                return cached.model
        except OSError:
            pass
        self._cache.discard(model_id)
        return None

    def load(self, model_id: str) -> Model:
        with self._loading:  # so that a burst of requests reads the file once
            return self.loaded(model_id) or self._read(model_id)

    def summaries(self, name: str | None = None, before: str | None = None) -> Iterator[Any]:
        """Newest first, read as they are asked for."""
        for model_id in reversed(names_in(self._folder)):
            if is_id(model_id) and (before is None or model_id < before):
                with suppress(NotFound):
                    if name is not None and self._has_other_name(model_id, name):
                        continue
                    summary = self._head(model_id) or self.load(model_id).summary()
                    if name is None or summary["name"] == name:
                        yield summary

    def _has_other_name(self, model_id: str, name: str) -> bool:
        """A quick look, which spares a search the parsing of every summary."""
        with suppress(OSError), self.path(model_id).open("rb", buffering=0) as file:
            found = _NAME_LINE.search(file.read(2048))
            return found is not None and found[1] != orjson.dumps(name)
        return False

    def _head(self, model_id: str) -> dict[str, Any] | None:
        """The summary from the file's first lines, if the file is whole and laid out as written."""
        with suppress(OSError, ValueError), self.path(model_id).open("rb") as file:
            head = orjson.loads(b"".join(islice(file, _HEAD_LINES)).rstrip(b",\n") + b"}")
            file.seek(-len(_ENDING), os.SEEK_END)
            whole = file.read() == _ENDING and model_id not in self._damaged
            if whole and head.pop("format_version", None) in READABLE_VERSIONS:
                return head if ModelSummary.model_validate(head).id == model_id else None
        return None

    def _read(self, model_id: str) -> Model:
        path = self.path(model_id)
        if not path.is_file():
            raise no_such_model(model_id)
        try:
            status = path.stat()
            changed = status.st_ctime_ns
            if self._damaged.get(model_id) != changed:
                content = path.read_bytes()
                model = Model.from_json(content)
                if model.id != model_id:
                    raise Invalid("The file holds another model.")
                self._damaged.pop(model_id, None)
                loaded = _Loaded(model, str(path), status.st_mtime_ns)
                self._cache.put(model_id, loaded, _memory_taken(content))
                return model
        except FileNotFoundError:
            raise no_such_model(model_id) from None
        except (LeastwiseError, PermissionError) as error:
            self._damaged[model_id] = changed
            log.error("%s can't be read (%s) and is left in place", path, type(error).__name__)
        raise NotFound(f"The file of model {model_id} is damaged. Restore it, or fit again.")


def _memory_taken(content: bytes) -> int:
    """A generous estimate: arrays take less than their JSON, and names and levels more."""
    return 2 * len(content) + 32_768
