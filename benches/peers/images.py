"""The workloads on images, written by hand."""

import itertools

import numpy as np

from .operations import WithNumPy
from .workloads import CLASSES, PIXELS, Array, Workload

# rbm anneals 2,000 steps with so many at each temperature.
SWEEPS_PER_TEMPERATURE = 4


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

    def ais(self) -> None:
        ops, betas = self.ops, np.linspace(0, 1, self.work.steps // SWEEPS_PER_TEMPERATURE + 1).tolist()
        base_bias = self.visible_bias - 2
        inputs, log_weights = self.inputs(visible := self.images), 0
        for before, beta in itertools.pairwise(betas):
            log_weights += (ops.softplus(beta * inputs) - ops.softplus(before * inputs)).sum(1)
            log_weights += (beta - before) * (visible @ (self.visible_bias - base_bias))
            bias = beta * self.visible_bias + (1 - beta) * base_bias
            for _ in range(SWEEPS_PER_TEMPERATURE):
                hidden = ops.bernoulli(ops.logistic(beta * inputs))
                visible = ops.bernoulli(ops.logistic((beta * hidden) @ self.weights.T + bias))
                inputs = self.inputs(visible)
