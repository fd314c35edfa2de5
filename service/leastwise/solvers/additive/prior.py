"""How much each effect may vary, learned from the rows by maximising the marginal likelihood.

An effect has a variance for each of four shapes, and a term's prior variance is their sum, weighted
by its spectrum. Each is updated as by MacKay (1992): the sum of squares that it explains, over the
degrees of freedom that it takes. That of an effect which is only noise falls towards zero.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from leastwise.arrays import Floats, Indices, compiled
from leastwise.solvers.additive.bases import N_SHAPES
from leastwise.solvers.additive.design import Design, Effect
from leastwise.solvers.additive.grids import Grid
from leastwise.solvers.additive.posterior import Evidence, Posterior
from leastwise.solvers.additive.sample import Sample

_UPDATES = 3  # for each factorisation: more would let twin columns both give way at once
_SOLIDARITY = 0.4  # the degrees of freedom that an effect borrows from the others of its family
_LEAST_SIGNAL = 0.05  # a term is left out if its prior variance is less than this of its error's
_LEAST_SHARE = 2e-5  # or, however many the rows, if it would explain less than this of the noise


class Prior:
    """Effects, with all their terms laid end to end. Only the `chosen` ones are fitted."""

    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self.families = np.zeros(0, np.int64)
        self.variances = np.zeros((0, N_SHAPES))
        self.starts = np.zeros(1, np.int64)
        self.spectra = np.zeros((0, N_SHAPES))
        self.evidence = Evidence(np.zeros(0), np.zeros(0))
        self.sizes = np.zeros(0)  # each term's mean square
        self.chosen = np.zeros(0, np.int64)

    def add(
        self,
        effects: Sequence[Effect],
        families: Sequence[int],
        variances: Sequence[Floats],
        sizes: Sequence[Floats],
    ) -> None:
        self.effects += effects
        self.families = np.append(self.families, np.array(families, np.int64))
        self.variances = np.vstack([self.variances, *variances])
        self.spectra = np.vstack([self.spectra, *(effect.spectra for effect in effects)])
        self.starts = np.cumsum([0, *(len(effect.spectra) for effect in self.effects)])
        self.sizes = np.concatenate([self.sizes, *sizes])
        new = np.zeros(len(self.sizes) - len(self.evidence.pull))
        self.evidence = Evidence(*(np.append(known, new) for known in self.evidence))

    @property
    def term_variances(self) -> Floats:
        variances = np.repeat(self.variances, np.diff(self.starts), axis=0)
        return np.asarray(np.einsum("ij,ij->i", self.spectra, variances))

    def note(self, terms: Indices, evidence: Evidence) -> None:
        self.evidence.precision[terms], self.evidence.pull[terms] = evidence

    def weigh_idle_terms(self, sample: Sample, residuals: Floats, posterior: Posterior) -> None:
        """Note what the residuals say of each term that was not chosen, as if it stood alone."""
        if not self.effects:
            return
        pulls = sample.weights * residuals / posterior.noise
        pull = np.concatenate([effect.products(sample, pulls) for effect in self.effects])
        self.sizes = np.concatenate([effect.sizes(sample) for effect in self.effects])
        precision = self.sizes * max(len(sample) - posterior.freedom, 1) / posterior.noise
        idle = np.delete(np.arange(len(pull)), self.chosen)
        self.note(idle, Evidence(precision[idle], pull[idle]))

    def update(self) -> None:
        for _ in range(_UPDATES):
            _update(self.spectra, self.starts, self.families, *self.evidence, self.variances)

    def choose(self, count: int, noise: float, most: int) -> Design:
        """Take the terms that `count` rows are likeliest to show, favouring those already taken."""
        shares = self.term_variances * self.sizes / noise
        shares[self.chosen] *= 1.5
        best = np.argsort(-shares, kind="stable")[:most]
        self.chosen = np.sort(best[shares[best] > max(_LEAST_SIGNAL / count, _LEAST_SHARE)])
        borders = pairwise(np.searchsorted(self.chosen, self.starts))
        terms = [self.chosen[a:b] - at for (a, b), at in zip(borders, self.starts, strict=False)]
        return Design(self.effects, terms)

    @property
    def owners(self) -> Indices:
        """The effect of each chosen term."""
        return np.searchsorted(self.starts, self.chosen, side="right") - 1

    def gains(self) -> Floats:
        """Roughly, what each effect adds to the log marginal likelihood of all the others."""
        variances = self.term_variances[self.chosen]
        precision, pull = (known[self.chosen] for known in self.evidence)
        widening = 1 + variances * precision
        gains = (pull**2 * variances / widening - np.log(widening)) / 2
        return np.bincount(self.owners, gains, len(self.effects)).astype(np.float64)

    def grids(self, coefficients: Floats) -> list[Grid]:
        """Each effect's values, given the coefficients of the chosen terms."""
        every = np.zeros(len(self.sizes))
        every[self.chosen] = coefficients
        spans = zip(self.effects, pairwise(self.starts), strict=True)
        return [effect.grid(every[start:end]) for effect, (start, end) in spans]


@compiled()
def _update(
    spectra: Floats,
    starts: Indices,
    families: Indices,
    precision: Floats,
    pull: Floats,
    variances: Floats,
) -> None:
    explained, freedom = np.zeros(variances.shape), np.zeros(variances.shape)
    for effect in range(len(variances)):
        own = variances[effect]
        for term in range(starts[effect], starts[effect + 1]):
            total = 0.0
            for shape in range(N_SHAPES):
                total += own[shape] * spectra[term, shape]
            kept = 1 / (1 + total * precision[term])
            for shape in range(N_SHAPES):
                part = own[shape] * spectra[term, shape]
                explained[effect, shape] += part * own[shape] * (pull[term] * kept) ** 2
                freedom[effect, shape] += part * precision[term] * kept
    for shape in range(N_SHAPES):
        # Each family's typical variance is a geometric mean, in which the well measured count most.
        logs, says = np.zeros(len(variances) + 4), np.zeros(len(variances) + 4)
        for effect in range(len(variances)):
            taken = freedom[effect, shape]
            if taken > 0:
                say = taken / (taken + _SOLIDARITY)
                logs[families[effect]] += say * np.log(explained[effect, shape] / taken + 1e-30)
                says[families[effect]] += say
        for effect in range(len(variances)):
            taken = freedom[effect, shape]
            if taken > 0:
                typical = np.exp(logs[families[effect]] / says[families[effect]])
                borrowed = _SOLIDARITY * min(taken, 1)
                variance = (explained[effect, shape] + borrowed * typical) / (taken + borrowed)
                variances[effect, shape] = max(variance, 1e-10)
