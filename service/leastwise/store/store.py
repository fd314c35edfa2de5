"""The data folder as a whole, and the rules that span models and aliases."""

from leastwise.errors import Conflict, NotFound, quote_all
from leastwise.model.model import Model
from leastwise.settings import MB, Settings
from leastwise.store.aliases import Alias, Aliases
from leastwise.store.disk import Disk
from leastwise.store.jobs import Jobs
from leastwise.store.models import Models, is_id, no_such_model


class Store:
    """A `reference` is a model's id or an alias. Only `loaded` is quick enough for the loop."""

    def __init__(self, settings: Settings) -> None:
        self.disk = Disk(settings.data_dir.absolute())
        self.models = Models(self.disk, settings.cache_mb * MB)
        self.aliases = Aliases(self.disk)
        self.jobs = Jobs(self.disk, settings.job_expiry_seconds)

    def loaded(self, reference: str) -> Model | None:
        return self.models.loaded(self._resolve(reference))

    def load(self, reference: str) -> Model:
        while True:
            model_id = self._resolve(reference)
            try:
                return self.models.load(model_id)
            except NotFound:  # unless the alias has moved on, and its old model was deleted
                if self._resolve(reference) == model_id:
                    raise

    def delete_model(self, reference: str) -> None:
        with self.disk.lock("aliases"):
            model_id = self._resolve(reference)
            if names := [alias.name for alias in self.aliases if alias.model_id == model_id]:
                raise Conflict(
                    f"Model {model_id} is in use as {quote_all(names)}. Move or delete each such "
                    "alias first."
                )
            self.models.delete(model_id)

    def move_alias(self, name: str, reference: str) -> Alias:
        with self.disk.lock("aliases"):
            return self.aliases.move(name, self.load(reference).id)

    def delete_alias(self, name: str) -> None:
        with self.disk.lock("aliases"):
            self.aliases.delete(name)

    def tidy(self) -> None:
        self.disk.remove_leftovers()
        self.jobs.remove_expired()

    def _resolve(self, reference: str) -> str:
        if is_id(reference):
            return reference
        try:
            return self.aliases.get(reference).model_id
        except NotFound:
            if reference in self.aliases:  # and so its file is damaged
                raise
            raise no_such_model(reference) from None
