"""The default classifier of MNIST beside a ReLU network in PyTorch, and the search that tunes that network."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .bench import MNIST, Bench, Case, Figure, mnist

BATCH = 256
VALIDATION_ROWS = 10_000
SEARCH_SECONDS = 120


@dataclass
class Network:
    """A fully connected ReLU network. Like rbm, it is not told which pixels are neighbours."""

    sizes: list[int]
    input_dropout: float
    dropout: float
    peak_rate: float
    weight_decay: float = 0.05
    batch_norm: bool = False

    def error(self, training: tuple[Any, Any], held_out: tuple[Any, Any], seconds: float, seed: int) -> float:
        """The percentage of errors after so many seconds of AdamW, with label smoothing and a cosine schedule."""
        import torch
        from torch import nn

        (features, classes), (rows, answers) = (
            (torch.tensor(images.reshape(len(images), -1) / 255, dtype=torch.float32), torch.tensor(labels).long())
            for images, labels in (training, held_out)
        )
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)
        modules: list[Any] = [nn.Dropout(self.input_dropout)]
        for below, above in zip([784, *self.sizes], self.sizes, strict=False):
            norm = nn.BatchNorm1d(above) if self.batch_norm else nn.Identity()
            modules += [nn.Linear(below, above), norm, nn.ReLU(), nn.Dropout(self.dropout)]
        network = nn.Sequential(*modules, nn.Linear(self.sizes[-1], 10))
        optimizer = torch.optim.AdamW(network.parameters(), weight_decay=self.weight_decay, fused=True)
        start = time.perf_counter()
        while (done := (time.perf_counter() - start) / seconds) < 1:
            optimizer.param_groups[0]["lr"] = self.peak_rate * min(20 * done, 0.5 + 0.5 * math.cos(math.pi * done))
            batch = torch.randint(len(classes), (BATCH,))
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(features[batch]), classes[batch], label_smoothing=0.1).backward()
            optimizer.step()
        return 100 * float((network.eval()(rows).argmax(1) != answers).float().mean())


CANDIDATES = [
    Network([1024], 0.2, 0.2, 0.004),
    Network([512, 512], 0.2, 0.1, 0.003),
    Network([512, 512], 0.35, 0.0, 0.003, weight_decay=0.2),
    Network([512, 512], 0.3, 0.0, 0.004, batch_norm=True),
    Network([512, 256, 256], 0.4, 0.0, 0.004, weight_decay=0.2, batch_norm=True),
    Network([1024, 512], 0.35, 0.0, 0.003, weight_decay=0.2, batch_norm=True),
]
# The candidate with the fewest errors in the search.
TUNED = CANDIDATES[3]


def search(bench: Bench) -> Iterator[Figure]:
    """The last rows of the training set judge each candidate."""
    images, labels = mnist("train")
    training, held_out = (
        (images[rows], labels[rows]) for rows in (slice(-VALIDATION_ROWS), slice(-VALIDATION_ROWS, None))
    )
    for network in CANDIDATES:
        errors = [network.error(training, held_out, SEARCH_SECONDS, seed) for seed in bench.seeds(1)]
        yield Figure("validation error, %", errors, str(network))


def beside_network(bench: Bench) -> Iterator[Figure]:
    """The network trains on all 60,000 rows, for twice the time that the default classifier took."""
    seconds, ours, theirs = [], [], []
    for seed in bench.seeds(1):
        seconds.append(bench.time_training(MNIST, seed))
        ours.append(100 * bench.ask("evaluate", MNIST)["error"])
        theirs.append(TUNED.error(mnist("train"), mnist("t10k"), 2 * seconds[-1], seed))
    yield Figure("time, s", seconds, "", 0)
    yield Figure("test error, %", ours, "")
    yield Figure("PyTorch in twice the time, %", theirs, "")


CASES: dict[str, Case] = {"mnist-network-search": search, "mnist-beside-network": beside_network}
