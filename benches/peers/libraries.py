"""The workloads that other libraries can run as they are."""

import importlib
import logging
from typing import Any

import numpy as np

from .workloads import CLASSES, PIXELS, Array, Job, Workload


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


def torch_network(work: Workload, images: Array, labels: Array) -> Job:
    """An epoch of backpropagation with dropout, by Adam."""
    torch = importlib.import_module("torch")
    features, classes, sizes = torch.tensor(images), torch.tensor(labels), [*work.below, work.hidden]
    modules: list[Any] = []
    for below, above in zip([PIXELS, *sizes], [*sizes, CLASSES], strict=True):
        modules += [torch.nn.Dropout(work.dropout), torch.nn.Linear(below, above), torch.nn.Sigmoid()]
    network = torch.nn.Sequential(*modules[:-1])
    optimizer = torch.optim.Adam(network.parameters(), 0.001, fused=True)
    # Adam's running squares would otherwise become subnormal, and slow.
    torch.set_flush_denormal(True)

    def epoch() -> None:
        for rows in torch.randperm(len(classes)).split(work.batch):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(features[rows]), classes[rows]).backward()
            optimizer.step()

    return epoch
