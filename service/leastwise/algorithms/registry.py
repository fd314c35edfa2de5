"""The one list of algorithms, and the request that is made of their options."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, create_model, model_validator
from pydantic.fields import FieldInfo

from leastwise.algorithms.algorithm import Approach
from leastwise.algorithms.auto import Auto
from leastwise.algorithms.elastic_net import ElasticNet
from leastwise.algorithms.gam import GeneralisedAdditive
from leastwise.algorithms.gd import GradientDescent
from leastwise.algorithms.huber import Huber
from leastwise.algorithms.lasso import Lasso
from leastwise.algorithms.ols import LeastSquares
from leastwise.algorithms.options import GeneralOptions
from leastwise.algorithms.poisson import Poisson
from leastwise.algorithms.quantile import Quantile
from leastwise.algorithms.ridge import Ridge
from leastwise.algorithms.svr import SupportVectors
from leastwise.fields import require

_LISTED: list[type[Approach]] = [
    LeastSquares,  # the default
    GradientDescent,
    Ridge,
    Lasso,
    ElasticNet,
    Huber,
    SupportVectors,
    Quantile,
    Poisson,
    GeneralisedAdditive,
    Auto,
]
APPROACHES = {approach.key: approach for approach in _LISTED}


def _users_of(option: str) -> list[str]:
    """The algorithms whose own option this is."""
    is_own = option not in GeneralOptions.model_fields
    return [own.key for own in _LISTED if is_own and option in own.model_fields]


def _all_own_options() -> dict[str, Any]:
    """A request is flat, so algorithms that share an option's name share its definition."""
    default, titles = _LISTED[0].key, {own.key: own.title for own in _LISTED}
    description = f"How to fit. Default: {default}."
    choice = Field(default, description=description, json_schema_extra={"x-titles": {**titles}})
    fields: dict[str, Any] = {"algorithm": (Literal[tuple(APPROACHES)], choice)}
    for approach in _LISTED:
        for name, own in approach.model_fields.items():
            if users := _users_of(name):
                fields[name] = (own.annotation, _labelled(own, users))
    return fields


def _labelled(own: FieldInfo, users: list[str]) -> Any:
    description = f"{', '.join(users)}: {own.description}"
    field = Field(
        own.default, description=description, json_schema_extra={"x-algorithms": [*users]}
    )
    field.metadata = own.metadata
    return field


if TYPE_CHECKING:  # a type checker can't follow a class that is made at run time

    class _AllOptions(GeneralOptions):
        algorithm: str = ""
else:
    _AllOptions = create_model("_AllOptions", __base__=GeneralOptions, **_all_own_options())


class FitOptions(_AllOptions):
    like: str | None = Field(
        None,
        description="Refit with the options of this model or alias. Any that are given win.",
        max_length=200,
    )

    def approach(self) -> Approach:
        """The chosen algorithm, holding the options that it knows."""
        chosen = APPROACHES[self.algorithm]
        values = {name: getattr(self, name) for name in chosen.model_fields}
        return chosen.model_construct(self.model_fields_set & values.keys(), **values)

    @model_validator(mode="after")
    def _every_option_is_used(self) -> Self:
        if self.like is not None:  # they are checked together once that model's are added
            return self
        approach = self.approach()
        idle = approach.idle_options()
        for name in sorted(self.model_fields_set):
            users = _users_of(name)
            require(name not in idle, f"`{name}` has no effect with {idle.get(name)}; leave it out")
            require(
                not users or approach.key in users,
                f"algorithm={approach.key} does not use `{name}`; it is an option of "
                + ", ".join(users),
            )
        for fault, present in approach.faults().items():
            require(not present, fault)
        return self
