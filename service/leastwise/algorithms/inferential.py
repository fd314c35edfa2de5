"""What the algorithms with standard errors share: the options that choose their kind."""

from leastwise.algorithms.algorithm import Algorithm
from leastwise.data.options import option
from leastwise.stats.sandwich import Covariance, StandardErrors, newey_west_lags


class Inferential(Algorithm):
    covariance: Covariance = option("classical", "the kind of standard errors. Default: classical.")
    cluster: str | None = option(None, "a column within whose values errors may be related.")

    @property
    def needs_rows(self) -> bool:
        return False

    @property
    def can_absorb(self) -> bool:
        return True

    @property
    def standard_errors(self) -> StandardErrors | None:
        return "cluster" if self.cluster else self.covariance

    @property
    def clustered_by(self) -> str | None:
        return self.cluster

    def idle_options(self) -> dict[str, str]:
        return {"covariance": "`cluster`, which sets the standard errors"} if self.cluster else {}

    def faults(self) -> dict[str, bool]:
        fault = "with `by` there are no standard errors; leave `covariance` and `cluster` out"
        is_chosen = self.cluster is not None or self.covariance != "classical"
        return super().faults() | {fault: self.by is not None and is_chosen}

    def covariance_params(self, n_rows: int) -> dict[str, int]:
        return {"lags": newey_west_lags(n_rows)} if self.covariance == "newey_west" else {}
