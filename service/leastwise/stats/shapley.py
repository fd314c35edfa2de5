"""Shares a prediction's variance among columns that may be correlated.

Add the columns one at a time to a regression of the prediction, and note each one's gain in R².
A column's Shapley value is its gain averaged over all orders (Lindeman, Merenda and Gold, 1980).
Near-twins then split what they explain, and neither units nor reference levels matter.

One Cholesky factorisation of the covariance gives all the gains of one order.
"""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from leastwise.arrays import Floats, Indices, compiled
from leastwise.solvers.least_squares import cholesky_in_order

_MOST_CYCLES = 64
_DEPENDENT = 1e-5  # what is left of a term, in SDs, when the earlier ones explain it


def shapley_shares(covariance: Floats, owners: list[tuple[int, ...]], n_columns: int) -> Floats:
    """A share for each column. They sum to 1, unless the prediction never varies.

    `covariance` is of some terms and, last, the prediction. `owners` has the columns that each
    term is made of: an interaction enters with the later of its two.
    """
    shares, sds = np.zeros(n_columns), np.sqrt(np.maximum(covariance.diagonal(), 0))
    if not owners or not sds[-1]:
        return shares
    most = max(map(len, owners))
    players, members = np.unique([(own * most)[:most] for own in owners], return_inverse=True)
    sds[sds == 0] = np.inf
    correlation, members = covariance / sds / sds[:, None], members.reshape(-1, most)
    for orders, start, stop in _bands(len(players), len(owners)):
        shares[players] += _mean_gains(correlation, members, orders, start, stop)
    return shares / (shares.sum() or 1)


def _bands(n_players: int, n_terms: int) -> Iterator[tuple[Indices, int, int]]:
    """Orders to try, each lot with the positions that it is for.

    With too many orders to try all, positions are sampled in bands of doubling width. The first
    ones, where gains are large and vary most, need only small factorisations, and get many orders.
    """

    work = 100_000 + 10 * n_terms**2  # for a band: little beside the fit, however small that is

    def cost(n_entered: int) -> float:
        return 200 + 4 * n_terms + (n_terms * n_entered / n_players) ** 3 / 6

    if n_players <= 6 and math.factorial(n_players) * cost(n_players) <= 4 * work:
        yield np.array(list(permutations(range(n_players)))), 0, n_players
        return
    random, start, stop = np.random.default_rng(0), 0, 1
    while start < n_players:
        affordable = int(work / (cost(stop) * n_players / (stop - start)))
        cycles = min(max(affordable, 32 // stop, 1), _MOST_CYCLES) if start else 1
        yield random.random((cycles, n_players)).argsort(axis=1), start, stop
        start, stop = stop, 2 * stop if 3 * stop <= n_players else n_players


@compiled()
def _mean_gains(
    correlation: Floats, members: Indices, orders: Indices, start: int, stop: int
) -> Floats:
    """Each player's gains in the positions from `start` to `stop`, summed, in the average order.

    Each of `orders` is rotated until every player has been in those positions.
    """
    n_terms, n_players = len(members), orders.shape[1]
    gains, visits = np.zeros(n_players), np.zeros(n_players)
    player_at, position_of = np.empty(n_players, np.int64), np.empty(n_players, np.int64)
    for order in orders:
        for turn in range(0, n_players, stop - start):
            for position in range(n_players):
                player = order[(position + turn) % n_players]
                player_at[position], position_of[player] = player, position
                visits[player] += start <= position < stop
            entry = np.zeros(n_terms, np.int64)
            for term in range(n_terms):
                for player in members[term]:
                    entry[term] = max(entry[term], position_of[player])
            entered = _in_order_of_entry(entry, stop)
            part = np.empty((len(entered), len(entered)))
            for i, row in enumerate(entered):
                for j in range(i + 1):
                    part[i, j] = correlation[row, entered[j]]
            projection = cholesky_in_order(part, np.full(len(part), _DEPENDENT))[-1]
            for i, term in enumerate(entered[:-1]):
                if entry[term] >= start:
                    gains[player_at[entry[term]]] += projection[i] ** 2
    return gains * (stop - start) / visits


@compiled()
def _in_order_of_entry(entry: Indices, stop: int) -> Indices:
    """A counting sort of the terms that enter before `stop`. The prediction comes last."""
    starts = np.zeros(stop + 1, np.int64)
    for position in entry:
        if position < stop:
            starts[position + 1] += 1
    for position in range(stop):
        starts[position + 1] += starts[position]
    entered = np.full(starts[-1] + 1, len(entry))
    for term, position in enumerate(entry):
        if position < stop:
            entered[starts[position]] = term
            starts[position] += 1
    return entered
