"""Keeps the suggestions that are new, and makes each into options that /fit will accept."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

from leastwise.algorithms.algorithm import Approach, Candidate
from leastwise.algorithms.registry import APPROACHES, FitOptions
from leastwise.fields import Params
from leastwise.stats.advice import Suggestion
from leastwise.stats.losses import SquaredLoss

_TRIED_BY_AUTO = {"alpha", "remainder", "pairs"}


@dataclass(frozen=True)
class Adviser:
    asked: Approach  # as the request had it, before anything was chosen or tuned
    candidate: Candidate

    def __call__(self, suggestions: list[Suggestion]) -> list[Suggestion]:
        completed = (self._completed(one) for one in suggestions if self._is_new(one.options))
        return [one for one in completed if one]

    def _is_new(self, options: Params) -> bool:
        asked, leaderboard = self.asked, self.candidate.leaderboard

        def is_tried(name: str, value: Any) -> bool:
            if name == "algorithm":
                return value in (asked.key, *(own.algorithm for own in leaderboard or ()))
            if leaderboard and name in _TRIED_BY_AUTO:
                return True
            given = getattr(asked, name, None)
            return set(value) <= set(given or ()) if isinstance(value, list) else value == given

        return not options or not all(is_tried(*option) for option in options.items())

    def _relies_on(self, columns: list[str]) -> bool:
        """Whether another option names one of them, and would be refused without it."""
        layout = self.candidate.training.blueprint.layout
        named = chain(layout.logged, *layout.interactions, (own.column for own in layout.splines))
        references = (
            text.startswith(f"{name}:") for text in self.asked.reference for name in columns
        )
        return not set(columns).isdisjoint(named) or any(references)

    def _completed(self, suggestion: Suggestion) -> Suggestion | None:
        options, chosen = dict(suggestion.options), self.candidate.algorithm
        if not options:
            return suggestion
        given = self.asked.model_dump(include=self.asked.model_fields_set)
        if isinstance(dropped := options.get("exclude"), list) and self._relies_on(dropped):
            return suggestion._replace(options={})
        if "algorithm" in options:
            if chosen.loss != SquaredLoss():  # another would predict something else
                return None
            other = self.asked.become(APPROACHES[str(options["algorithm"])])
            options = dict.fromkeys(other.cannot_take(given)) | options
        elif not options.keys() <= type(self.asked).model_fields.keys():  # for what `auto` chose
            tuned = {"degree": chosen.degree} if "degree" in self.candidate.tuned else {}
            options = {"algorithm": chosen.key, **tuned, **options}
        request = {"algorithm": self.asked.key, **given}
        for name, value in options.items():
            request[name] = [*(given.get(name) or ()), *value] if isinstance(value, list) else value
        try:
            FitOptions(**request)
        except ValueError:
            return None
        ordered = {**suggestion.options, **options}
        return suggestion._replace(options=ordered)
