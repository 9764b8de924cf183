"""The workloads on categorical units, written by hand.

The states lie letter by letter, so that a softmax runs along the first axis, in long vectors.
"""

import numpy as np

from .operations import WithNumPy
from .workloads import Array, Workload

LETTERS, BINS = 21, 64
# The least that rbm spends on a row with missing cells.
CHAINS, BURN_IN, SWEEPS = 16, 8, 16
# So many rows are filled at a time, which keeps their chains in cache.
FILLED_ROWS = 250


class DRelu:
    """Double rectified units, whose sides are truncated normal distributions."""

    def __init__(self, ops: WithNumPy, hidden: int) -> None:
        self.ops, self.signs = ops, ops.array(np.array([[[1]], [[-1]]], "f4"))
        self.log_gammas, self.delta = ops.array(np.zeros((2, 1, hidden), "f4")), ops.array(np.zeros(hidden, "f4"))

    def sides(self, inputs: Array) -> tuple[Array, Array, Array, Array]:
        """The scale, centre, mass and share of each side."""
        scales = self.ops.xp.exp(-0.5 * self.log_gammas)
        centres = (scales * (self.delta + self.signs * inputs)).clip(-12, 12)
        masses = (np.pi / 2) ** 0.5 * self.ops.special.erfcx(-(0.5**0.5) * centres)
        return scales, centres, masses, scales * masses / (scales * masses).sum(0)

    def draw(self, inputs: Array) -> Array:
        ops, (scales, centres, _, shares) = self.ops, self.sides(inputs)
        is_plus = ops.uniform(*inputs.shape) < shares[0]
        centre, scale = ops.xp.where(is_plus, *centres), ops.xp.where(is_plus, scales[0], -scales[1])
        tail = ((1 - ops.uniform(*inputs.shape)) * ops.special.ndtr(centre)).clip(1e-35, 1 - 1e-7)
        return scale * (centre - ops.special.ndtri(tail))

    def means(self, inputs: Array, rate: float) -> Array:
        """It also moves the parameters at this rate."""
        scales, centres, masses, shares = self.sides(inputs)
        means = centres + 1 / masses
        self.log_gammas -= 0.5 * rate * (shares * (centres * means + 1)).sum(1)[:, None]
        means *= shares * scales
        self.delta += rate * means.sum((0, 1))
        return means[0] - means[1]


class Categorical:
    def __init__(self, ops: WithNumPy, work: Workload, rows: Array, _labels: Array) -> None:
        self.ops, self.work, self.rows, self.columns = ops, work, rows, rows.shape[1]
        self.letters = LETTERS if work.source == "sequences" else BINS
        states, generator = self.letters * self.columns, np.random.default_rng(0)
        self.weights = ops.array(0.01 * generator.standard_normal((states, work.hidden), dtype=np.float32))
        self.visible_bias, self.hidden_bias = (
            ops.array(np.zeros((states, 1), "f4")),
            ops.array(np.zeros(work.hidden, "f4")),
        )
        self.drelu = DRelu(ops, work.hidden) if work.hidden_units == "drelu" else None

    def codes(self) -> Array:
        if self.work.source == "sequences":
            return self.rows.astype(np.int32)
        edges = np.nanquantile(self.rows, np.arange(1, BINS) / BINS, axis=0)
        return np.stack([*map(np.searchsorted, edges.T, self.rows.T)], 1).astype(np.int32)

    def odds(self, inputs: Array) -> Array:
        """In place, along the first axis."""
        inputs -= self.ops.xp.amax(inputs, 0)
        return self.ops.xp.exp(inputs, out=inputs)

    def choose(self, odds: Array) -> Array:
        for letter in range(1, len(odds)):
            odds[letter] += odds[letter - 1]
        return self.ops.count(odds[:-1] < self.ops.uniform(*odds.shape[1:]) * odds[-1])

    def generative(self) -> None:
        ops, work, rate = self.ops, self.work, self.work.rate / self.work.batch
        positions = ops.array(np.arange(self.columns, dtype=np.int32))
        states = ops.array(self.codes()) * self.columns + positions
        order, ones = ops.array(np.random.default_rng(0).permutation(work.rows)), ops.uniform(work.batch, 1) * 0 + 1

        def inputs(states: Array) -> Array:
            return ops.sum_rows(states, self.weights) + self.hidden_bias

        def means(inputs: Array, sign: int) -> Array:
            return self.drelu.means(inputs, 0.1 * sign * rate) if self.drelu else ops.logistic(inputs + 0)

        model_inputs = inputs(states[: work.batch])
        for first in range(0, work.rows, work.batch):
            data = states[order[first : first + work.batch]]
            for _ in range(work.steps):
                hidden = self.drelu.draw(model_inputs) if self.drelu else ops.bernoulli(ops.logistic(model_inputs))
                logits = self.weights @ hidden.T
                logits += self.visible_bias
                codes = self.choose(self.odds(logits.reshape(self.letters, self.columns, work.batch)))
                model_inputs = inputs(model := codes.T * self.columns + positions)
            both, hidden = ops.stack(data, model), rate * ops.stack(means(inputs(data), 1), -means(model_inputs, -1))
            ops.add_to_rows(self.weights, both, hidden)
            ops.add_to_rows(self.visible_bias, both, rate * ops.stack(ones, -ones))
            self.hidden_bias += hidden.sum(0)

    def fill(self) -> None:
        codes, missing = self.codes().clip(0, BINS - 1), np.isnan(self.rows)
        for first in range(0, len(codes), FILLED_ROWS):
            self.fill_rows(*(rows[first : first + FILLED_ROWS].repeat(CHAINS, 0) for rows in (codes, missing)))

    def fill_rows(self, codes: Array, missing: Array) -> None:
        """Only the missing cells are drawn, a column at a time."""
        ops, columns = self.ops, self.columns
        states = ops.array(codes * columns + np.arange(columns, dtype=np.int32))
        holes = [ops.array(np.flatnonzero(column)) for column in missing.T]
        weights = [self.weights[column::columns] + 0 for column in range(columns)]
        sums = [0] * columns
        for sweep in range(SWEEPS):
            hidden = ops.bernoulli(ops.logistic(ops.sum_rows(states, self.weights) + self.hidden_bias))
            for column, chains in enumerate(holes):
                odds = self.odds(weights[column] @ hidden[chains].T + self.visible_bias[column::columns])
                if sweep >= BURN_IN:
                    sums[column] += odds / odds.sum(0)
                states[chains, column] = self.choose(odds) * columns + column
