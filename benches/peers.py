"""Times what a user would run instead of rbm on one workload, and prints the seconds as JSON.

`speed` calls it. Each peer works in float32 on data that is already in memory, and gets its best time
over one thread and all.
"""

import argparse
import gzip
import importlib.util
import itertools
import json
import logging
import os
import sys
import time
import tomllib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import blas
from threadpoolctl import threadpool_limits

PIXELS, CLASSES = 784, 10
# A peer that takes this many times as long as another is not run again.
HOPELESS = 2
# An array of NumPy or of PyTorch: the hand-written code runs on either.
Array = Any
Job = Callable[[], object]


@dataclass
class Workload:
    """One entry of workloads.toml."""

    name: str
    task: str
    hidden: int
    rows: int = 60_000
    batch: int = 100
    steps: int = 1
    rate: float = 0.05
    momentum: float = 0.0
    alpha: float = 0.0
    fashion: bool = False
    thresholded: bool = False
    linear: bool = False
    persistent: bool = False
    error_below: float = 0.0


class WithNumPy:
    """The operations that the two array libraries spell differently."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)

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

    def array(self, values: Array) -> Array:
        return self.torch.tensor(values)

    def stack(self, top: Array, bottom: Array) -> Array:
        return self.torch.cat((top, bottom))

    def logistic(self, inputs: Array) -> Array:
        return inputs.sigmoid_()

    def class_posterior(self, inputs: Array, bias: Array) -> Array:
        return (self.torch.nn.functional.softplus(inputs).sum(2) + bias).softmax(1)

    def bernoulli(self, means: Array) -> Array:
        return (self.torch.rand_like(means) < means).float()

    def category(self, logits: Array) -> Array:
        return logits.softmax(1).multinomial(1).squeeze(1)

    def ascend(self, weights: Array, velocity: Array, sides: tuple[Array, Array], rate: float, momentum: float) -> None:
        visible, hidden = sides
        (velocity if momentum else weights).addmm_(visible.T, hidden, beta=momentum or 1, alpha=rate)
        if momentum:
            weights += velocity


class HandWritten:
    """An RBM as a careful user writes it: no autograd, and in place where that is possible."""

    def __init__(self, ops: WithNumPy, work: Workload, images: Array, labels: Array) -> None:
        generator = np.random.default_rng(0)

        def normal(scale: float, *shape: int) -> Array:
            return ops.array(scale * generator.standard_normal(shape, dtype=np.float32))

        self.ops, self.work, self.rate = ops, work, work.rate / work.batch
        self.images, self.labels = ops.array(images), ops.array(labels)
        self.order, self.one_hot = ops.array(generator.permutation(work.rows)), ops.array(np.eye(CLASSES, dtype="f4"))
        self.weights, self.velocity = normal(0.01, PIXELS, work.hidden), normal(0, PIXELS, work.hidden)
        self.label_weights, self.label_bias = normal(0.01, CLASSES, work.hidden), normal(0, CLASSES)
        self.visible_bias, self.hidden_bias = normal(0, PIXELS), normal(0, work.hidden)

    # Naming the temporaries would keep them alive for longer, and the allocator would then fault in new pages.
    def inputs(self, visible: Array) -> Array:
        return visible @ self.weights + self.hidden_bias

    def visible_given(self, hidden: Array) -> Array:
        if self.work.linear:
            return hidden @ self.weights.T + self.visible_bias
        return self.ops.bernoulli(self.ops.logistic(hidden @ self.weights.T + self.visible_bias))

    def generative(self) -> None:
        ops, work = self.ops, self.work
        model_hidden = ops.logistic(self.inputs(self.images[: work.batch]))
        for first in range(0, work.rows, work.batch):
            data = self.images[self.order[first : first + work.batch]]
            data_hidden = ops.logistic(self.inputs(data))
            if not work.persistent:
                model_hidden = data_hidden
            for _ in range(work.steps):
                model = self.visible_given(ops.bernoulli(model_hidden))
                model_hidden = ops.logistic(self.inputs(model))
            sides = ops.stack(data, model), ops.stack(data_hidden, -model_hidden)
            ops.ascend(self.weights, self.velocity, sides, self.rate, work.momentum)
            self.visible_bias += self.rate * (data - model).sum(0)
            self.hidden_bias += self.rate * (data_hidden - model_hidden).sum(0)

    def classify(self) -> None:
        ops, work, alpha = self.ops, self.work, self.work.alpha
        places = ops.array(np.arange(work.batch))
        for first in range(0, work.rows, work.batch):
            rows = self.order[first : first + work.batch]
            data, labels = self.images[rows], self.labels[rows]
            by_class, targets = self.inputs(data)[:, None, :] + self.label_weights, self.one_hot[labels]
            errors = targets - ops.class_posterior(by_class, self.label_bias)
            ops.logistic(by_class)
            data_hidden = by_class[places, labels] if alpha else None
            by_class *= errors[:, :, None]
            sides, label_weights_step, label_bias_step = (data, by_class.sum(1)), by_class.sum(0), errors.sum(0)
            if data_hidden is not None:
                hidden = ops.bernoulli(data_hidden)
                model = self.visible_given(hidden)
                drawn = self.one_hot[ops.category(hidden @ self.label_weights.T + self.label_bias)]
                model_hidden = ops.logistic(self.inputs(model) + drawn @ self.label_weights)
                sides = ops.stack(data, model), ops.stack(sides[1] + alpha * data_hidden, -alpha * model_hidden)
                label_weights_step += alpha * (targets.T @ data_hidden - drawn.T @ model_hidden)
                label_bias_step += alpha * (targets - drawn).sum(0)
                self.visible_bias += self.rate * alpha * (data - model).sum(0)
            ops.ascend(self.weights, self.velocity, sides, self.rate, work.momentum)
            self.label_weights += self.rate * label_weights_step
            self.label_bias += self.rate * label_bias_step
            self.hidden_bias += self.rate * sides[1].sum(0)

    def transform(self) -> None:
        inputs = self.images @ self.weights
        inputs += self.hidden_bias
        self.ops.logistic(inputs)

    def predict(self) -> None:
        for first in range(0, self.work.rows, self.work.batch):
            inputs = self.inputs(self.images[first : first + self.work.batch])
            self.ops.class_posterior(inputs[:, None, :] + self.label_weights, self.label_bias)

    def gibbs(self) -> None:
        visible = self.images
        for _ in range(self.work.steps):
            visible = self.visible_given(self.ops.bernoulli(self.ops.logistic(self.inputs(visible))))


def scikit_learn(work: Workload, images: Array, _labels: Array) -> Job | None:
    """It has only binary units and PCD-1, which costs what CD-1 does."""
    rbm = importlib.import_module("sklearn.neural_network").BernoulliRBM(
        work.hidden, batch_size=work.batch, learning_rate=work.rate, n_iter=1
    )

    def gibbs() -> None:
        visible = images
        for _ in range(work.steps):
            visible = rbm.gibbs(visible).astype(np.float32)

    if work.task in ("transform", "gibbs"):
        rbm.fit(images[:1000])
        return gibbs if work.task == "gibbs" else lambda: rbm.transform(images)
    return (lambda: rbm.fit(images)) if work.task == "generative" and work.steps == 1 and not work.linear else None


def learnergy(work: Workload, images: Array, labels: Array) -> Job | None:
    torch, models = (importlib.import_module(name) for name in ("torch", "learnergy.models.bernoulli"))
    logging.disable(logging.INFO)
    settings = {"n_visible": PIXELS, "n_hidden": work.hidden, "learning_rate": work.rate, "momentum": work.momentum}
    if work.task == "classify":
        rbm = (models.HybridDiscriminativeRBM if work.alpha else models.DiscriminativeRBM)(
            n_classes=CLASSES, **settings
        )
    elif work.task == "generative" and not work.linear:
        rbm = models.RBM(steps=work.steps, **settings)
    else:
        return None
    dataset = torch.utils.data.TensorDataset(torch.tensor(images), torch.tensor(labels))
    return lambda: rbm.fit(dataset, batch_size=work.batch, epochs=1)


PEERS: dict[str, Callable[[Workload, Array, Array], Job | None]] = {
    "numpy": lambda work, *data: getattr(HandWritten(WithNumPy(), work, *data), work.task),
    "torch": lambda work, *data: getattr(HandWritten(WithTorch(), work, *data), work.task),
    "sklearn": scikit_learn,
    "learnergy": learnergy,
}


def workload(name: str) -> Workload:
    entries = tomllib.loads(Path(__file__).with_name("workloads.toml").read_text())["workload"]
    entry = next(entry for entry in entries if entry["name"] == name)
    return Workload(**{key.replace("-", "_"): value for key, value in entry.items()})


def load(work: Workload, folder: Path) -> tuple[Array, Array]:
    def values(name: str, header: int) -> Array:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    pixels = values("train-images-idx3-ubyte.gz", 16).reshape(-1, PIXELS)[: work.rows]
    images = (pixels > 127 if work.thresholded else pixels / 255).astype(np.float32)
    return images, values("train-labels-idx1-ubyte.gz", 8)[: work.rows].astype(np.int64)


def seconds(job: Job, threads: int) -> float:
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    with threadpool_limits(threads):
        start = time.perf_counter()
        job()
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("images", type=Path, help="a folder in MNIST's layout")
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    work = workload(arguments.workload)
    data, best = load(work, arguments.images), dict[str, float]()
    warnings.simplefilter("ignore")
    for peer in filter(importlib.util.find_spec, arguments.peers.split(",")):
        for repeat, threads in itertools.product(range(arguments.repeats), sorted({1, os.cpu_count() or 1})):
            hopeless = repeat > 0 and best.get(peer, 0) > HOPELESS * min(best.values(), default=0)
            if not hopeless and (job := PEERS[peer](work, *data)):
                best[peer] = min(best.get(peer, np.inf), seconds(job, threads))
    print(json.dumps(best))


if __name__ == "__main__":
    main()
