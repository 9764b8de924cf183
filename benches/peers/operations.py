"""NumPy and PyTorch behind one set of names."""

import importlib
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.linalg import blas

from .workloads import Array


class WithNumPy:
    """The operations that the two array libraries spell differently."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)
        self.xp: Any = np
        self.special: Any = special

    def array(self, values: Array) -> Array:
        return np.array(values)

    def stack(self, top: Array, bottom: Array) -> Array:
        return np.concatenate((top, bottom))

    def logistic(self, inputs: Array) -> Array:
        """In place."""
        np.negative(inputs, out=inputs)
        np.exp(inputs, out=inputs)
        inputs += 1
        return np.reciprocal(inputs, out=inputs)

    def class_posterior(self, inputs: Array, bias: Array) -> Array:
        curved = np.abs(inputs)
        np.negative(curved, out=curved)
        np.exp(curved, out=curved)
        curved += 1
        scores = np.log(curved, out=curved).sum(axis=2) + np.maximum(inputs, 0).sum(axis=2) + bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def uniform(self, *shape: int) -> Array:
        return self.generator.random(shape, dtype=np.float32)

    def softplus(self, inputs: Array) -> Array:
        return np.maximum(inputs, 0) + np.log(1 + np.exp(-np.abs(inputs)))

    def count(self, flags: Array) -> Array:
        """Along the first axis, which is shorter than 256."""
        return flags.view(np.uint8).sum(0, dtype=np.uint8).astype(np.int32)

    def one_hot(self, states: Array, width: int) -> Array:
        """A sparse matrix, from the numbers of the states that are on in each row."""
        starts = np.arange(0, states.size + 1, states.shape[1], dtype=np.int32)
        return sparse.csr_array((np.ones(states.size, np.float32), states.ravel(), starts), (len(states), width))

    def sum_rows(self, states: Array, weights: Array) -> Array:
        return self.one_hot(states, len(weights)) @ weights

    def add_to_rows(self, weights: Array, states: Array, values: Array) -> None:
        weights += self.one_hot(states, len(weights)).T @ values

    def bernoulli(self, means: Array) -> Array:
        return (self.generator.random(means.shape, dtype=np.float32) < means).astype(np.float32)

    def category(self, logits: Array) -> Array:
        return np.argmax(logits + self.generator.gumbel(size=logits.shape), axis=1)

    def ascend(self, weights: Array, velocity: Array, sides: tuple[Array, Array], rate: float, momentum: float) -> None:
        visible, hidden = sides
        if momentum:
            velocity *= momentum
            velocity += visible.T @ (rate * hidden)
            weights += velocity
        elif len(visible) == 1:
            blas.sger(rate, hidden[0], visible[0], a=weights.T, overwrite_a=True)
        else:
            weights += visible.T @ (rate * hidden)


class WithTorch(WithNumPy):
    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.xp, self.special = self.torch, self.torch.special

    def array(self, values: Array) -> Array:
        return self.torch.tensor(values)

    def stack(self, top: Array, bottom: Array) -> Array:
        return self.torch.cat((top, bottom))

    def logistic(self, inputs: Array) -> Array:
        return inputs.sigmoid_()

    def class_posterior(self, inputs: Array, bias: Array) -> Array:
        return (self.torch.nn.functional.softplus(inputs).sum(2) + bias).softmax(1)

    def uniform(self, *shape: int) -> Array:
        return self.torch.rand(shape)

    def softplus(self, inputs: Array) -> Array:
        return self.torch.nn.functional.softplus(inputs)

    def count(self, flags: Array) -> Array:
        return flags.view(self.torch.uint8).sum(0, dtype=self.torch.uint8).int()

    def sum_rows(self, states: Array, weights: Array) -> Array:
        return self.torch.nn.functional.embedding_bag(states.contiguous(), weights, mode="sum")

    def add_to_rows(self, weights: Array, states: Array, values: Array) -> None:
        weights.addmm_(self.torch.zeros(len(states), len(weights)).scatter_(1, states.long(), 1.0).T, values)

    def bernoulli(self, means: Array) -> Array:
        return (self.torch.rand_like(means) < means).float()

    def category(self, logits: Array) -> Array:
        return logits.softmax(1).multinomial(1).squeeze(1)

    def ascend(self, weights: Array, velocity: Array, sides: tuple[Array, Array], rate: float, momentum: float) -> None:
        visible, hidden = sides
        (velocity if momentum else weights).addmm_(visible.T, hidden, beta=momentum or 1, alpha=rate)
        if momentum:
            weights += velocity
