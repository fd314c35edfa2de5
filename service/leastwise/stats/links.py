"""Between the target's own units and the scale on which the model is a sum: the response."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from leastwise.arrays import Floats
from leastwise.features.expressions import Expression, Operation
from leastwise.fields import Stored


class IdentityLink(Stored):
    kind: Literal["identity"] = "identity"

    def to_response(self, targets: Floats) -> Floats:
        return targets

    def to_target(self, responses: Floats) -> Floats:
        return responses

    def target_expression(self, response: Expression) -> Expression:
        return response


class LogLink(Stored):
    kind: Literal["log"] = "log"

    def to_response(self, targets: Floats) -> Floats:
        return np.log(targets)

    def to_target(self, responses: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(responses)

    def target_expression(self, response: Expression) -> Expression:
        return Operation("exp", (response,))


Link = Annotated[IdentityLink | LogLink, Field(discriminator="kind")]
