"""Between the target's own units and the scale on which the model is a sum: the response."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from leastwise.arrays import Floats
from leastwise.features.expressions import Expression, Operation
from leastwise.features.rows import Rows
from leastwise.fields import Stored


class _Link(Stored):
    """As it stands, the target itself is transformed, and errors are measured after that."""

    def linearised(self, rows: Rows, responses: Floats) -> Rows:
        """With the response and weights of the least-squares problem that the fit is, near here."""
        return rows

    def steadied(self, responses: Floats) -> Floats:
        """On the scale where errors are of about one size, and intervals are symmetric."""
        return responses

    def unsteadied(self, steady: Floats) -> Floats:
        return steady

    def errors(self, rows: Rows, responses: Floats) -> Floats:
        """Actual minus predicted, on that scale."""
        return rows.response - responses


class IdentityLink(_Link):
    kind: Literal["identity"] = "identity"

    def to_response(self, targets: Floats) -> Floats:
        return targets

    def to_target(self, responses: Floats) -> Floats:
        return responses

    def target_expression(self, response: Expression) -> Expression:
        return response


class _Exponential(_Link):
    def to_response(self, targets: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(targets)

    def to_target(self, responses: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(responses)

    def target_expression(self, response: Expression) -> Expression:
        return Operation("exp", (response,))


class LogLink(_Exponential):
    kind: Literal["log"] = "log"


class CountLink(_Exponential):
    """The response is the logarithm of the mean. A count may be 0, so it is never transformed."""

    kind: Literal["count"] = "count"

    def linearised(self, rows: Rows, responses: Floats) -> Rows:
        means = np.exp(responses.clip(-200, 200))
        # Any positive weight leads to the same optimum. The floor keeps a wild row from swamping
        # the digits of the others' responses.
        variances = np.maximum(means, 1e-6 * rows.target)
        response = responses + (rows.target - means) / variances
        return replace(rows, response=response, weights=rows.weights * variances)

    def steadied(self, responses: Floats) -> Floats:
        """A count's square root has nearly the same variance whatever its mean."""
        return self.to_target(responses / 2)

    def unsteadied(self, steady: Floats) -> Floats:
        return 2 * self.to_response(np.maximum(steady, 0))

    def errors(self, rows: Rows, responses: Floats) -> Floats:
        return np.asarray(np.sqrt(rows.target) - self.steadied(responses))


Link = Annotated[IdentityLink | LogLink | CountLink, Field(discriminator="kind")]
