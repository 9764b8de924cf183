"""A model of binary units in NumPy, to judge rbm's samples and estimates by other means than its own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import expit, logsumexp

States = NDArray[np.float32]


def draw(inputs: States, random: np.random.Generator) -> States:
    return np.asarray(random.random(inputs.shape, np.float32) < expit(inputs), np.float32)


@dataclass
class Weights:
    weights: States
    visible_bias: States
    hidden_bias: States

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors = load_file(path)
        return cls(tensors["weights"], tensors["visible_bias"], tensors["hidden_bias"])

    def visible_inputs(self, hidden: States) -> States:
        return hidden @ self.weights.T + self.visible_bias

    def hidden_states(self, numbers: NDArray[np.int64]) -> States:
        return (numbers[:, None] >> np.arange(len(self.hidden_bias)) & 1).astype(np.float32)

    def enumerate(self, samples: int, random: np.random.Generator) -> tuple[float, States]:
        """log Z and exact samples, by a sum over every hidden state."""
        numbers, blocks = np.arange(2 ** len(self.hidden_bias)), []
        for block in np.array_split(numbers, len(numbers) // 256 + 1):
            hidden = self.hidden_states(block)
            inputs = self.visible_inputs(hidden)
            softplus = np.maximum(inputs, 0) + np.log1p(np.exp(-np.abs(inputs)))
            blocks.append(hidden @ self.hidden_bias + softplus.sum(axis=1, dtype=np.float64))
        log_weights = np.concatenate(blocks)
        log_z = float(logsumexp(log_weights))
        drawn = random.choice(numbers, samples, p=np.exp(log_weights - log_z))
        return log_z, draw(self.visible_inputs(self.hidden_states(drawn)), random)

    def gibbs(self, visible: States, steps: int, random: np.random.Generator) -> States:
        for _ in range(steps):
            visible = draw(self.visible_inputs(draw(visible @ self.weights + self.hidden_bias, random)), random)
        return visible
