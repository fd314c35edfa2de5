"""A mix of the lasso's penalty and ridge's."""

from leastwise.algorithms.lasso import Lasso
from leastwise.data.options import option


class ElasticNet(Lasso):
    key = "elastic_net"
    title = "Elastic net"

    l1_ratio: float = option(0.5, "the lasso's share. Default: 0.5.", ge=0, le=1)

    @property
    def lasso_share(self) -> float:
        return self.l1_ratio
