"""The data folder as a whole, and the rules that span models and aliases."""

from contextlib import suppress

from leastwise.errors import Conflict, NotFound, quote, quote_all
from leastwise.model.model import Model
from leastwise.settings import MB, Settings
from leastwise.store.aliases import Alias, Aliases, Precondition
from leastwise.store.disk import Disk
from leastwise.store.jobs import Jobs
from leastwise.store.keys import IdempotencyKeys
from leastwise.store.models import Models, is_id, no_such_model


class Store:
    """A `reference` is a model's id or an alias. Only `loaded` is quick enough for the loop."""

    def __init__(self, settings: Settings) -> None:
        self.disk = Disk(settings.data_dir.absolute())
        self.models = Models(self.disk, settings.cache_mb * MB)
        self.aliases = Aliases(self.disk)
        self.jobs = Jobs(self.disk, settings.job_expiry_seconds)
        self.keys = IdempotencyKeys(self.disk, self.jobs, self.models)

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
            if names := [own.name for own in self.aliases.by_name() if own.model_id == model_id]:
                raise Conflict(
                    f"Model {model_id} is in use as {quote_all(names)}. Move or delete each such "
                    "alias first."
                )
            self.models.delete(model_id)

    def import_model(self, model: Model) -> Model:
        """Store a model under its own id, unless it is there already. Returns the stored one."""
        with self.disk.lock("aliases"):
            if not self.models.exists(model.id):
                self.models.save(model.id, model.to_json())
                return model
            with suppress(NotFound):  # its file is damaged
                if (stored := self.models.load(model.id)).is_same(model):
                    return stored
        raise Conflict(
            f"Something else is stored as model {model.id}, and a model never changes. Delete that "
            "one first, or take `id` out of the export to store it under a new one."
        )

    def move_alias(
        self, name: str, reference: str, expected: Precondition, force: bool = False
    ) -> Alias:
        with self.disk.lock("aliases"):
            alias = self.aliases.find(name)
            expected.check(name, alias)
            model = self.load(reference)
            if alias and not force:
                with suppress(NotFound):  # a damaged model serves nobody
                    _refuse_silent_change(name, self.models.load(alias.model_id), model)
            return self.aliases.move(name, model.id)

    def delete_alias(self, name: str, expected: Precondition) -> None:
        with self.disk.lock("aliases"):
            expected.check(name, self.aliases.find(name))
            self.aliases.delete(name)

    def tidy(self) -> None:
        self.disk.remove_leftovers()
        self.jobs.remove_expired()
        self.keys.remove_expired()

    def _resolve(self, reference: str) -> str:
        if is_id(reference):
            return reference
        try:
            return self.aliases.get(reference).model_id
        except NotFound:
            if reference in self.aliases:  # and so its file is damaged
                raise
            raise no_such_model(reference) from None


def _refuse_silent_change(alias: str, old: Model, new: Model) -> None:
    """Refuse a move after which a client would get no error, but answers of another meaning."""
    old_names, new_names = ([feature.name for feature in own.features] for own in (old, new))
    if old.target != new.target:
        change = f"predicts {quote(old.target)}, and the new one predicts {quote(new.target)}"
    elif len(old_names) == len(new_names) and old_names != new_names:
        place = next(i for i, name in enumerate(old_names) if name != new_names[i])
        change = (
            f"reads column {place} of a bare `X` as {quote(old_names[place])}, and the new one "
            f"would read it as {quote(new_names[place])}"
        )
    else:
        return
    raise Conflict(
        f"The model at {quote(alias)} {change}. Its clients would not notice. If that is intended, "
        'add "force": true.'
    )
