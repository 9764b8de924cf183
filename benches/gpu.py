"""Times training on a GPU: rbm beside hand-written PyTorch, eager and as a CUDA graph, in float32 and in TF32.

Each time runs from data in the host's memory to parameters in it, and is the best of a few runs after one that
compiles. Every run must reach its workload's reconstruction error.
"""

import argparse
import gzip
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

ALPHABET = b"ACDEFGHIKLMNPQRSTVWY-"
LETTERS = len(ALPHABET)
CHECKED_ROWS = 2000
MNIST = Path(__file__).resolve().parent.parent / "datasets/mnist/train-images-idx3-ubyte.gz"
# An array of NumPy or of PyTorch.
Array = Any


@dataclass
class Workload:
    """Training by SGD: with as many persistent chains as a batch has rows, or else by contrastive divergence."""

    name: str
    columns: int
    hidden: int
    batch: int
    steps: int
    epochs: int
    error_below: float
    rate: float = 0.05
    momentum: float = 0.0
    persistent: bool = True
    categorical: bool = False

    def data(self) -> Array:
        if self.categorical:
            # An alignment of 20 families, in which a fifth of the letters have mutated.
            generator = np.random.default_rng(0)
            shape = (50_000, self.columns)
            families = generator.integers(LETTERS, size=(20, self.columns))[generator.integers(20, size=shape[0])]
            return np.where(generator.random(shape) < 0.2, generator.integers(LETTERS, size=shape), families).astype(
                "u1"
            )
        with gzip.open(MNIST) as file:
            pixels = np.frombuffer(file.read(), "u1", offset=16).reshape(-1, 784) > 127
        # Any columns past 784 repeat some from the middle.
        return np.hstack([pixels, pixels[:, 400 : 400 + self.columns - 784]]).astype("f4")

    def save(self, data: Array, stem: Path) -> Path:
        path = stem.with_suffix(".fasta" if self.categorical else ".npy")
        if self.categorical:
            sequences = np.frombuffer(ALPHABET, "u1")[data]
            path.write_bytes(b"".join(b">%d\n%s\n" % (row, each.tobytes()) for row, each in enumerate(sequences)))
        else:
            np.save(path, data)
        return path

    def recipe(self) -> str:
        sampler = f"sampler = 'pcd'\nchains = {self.batch}" if self.persistent else "sampler = 'cd'"
        return f"""
            labels = false
            hidden = {self.hidden}
            epochs = {self.epochs}
            batch-size = {self.batch}
            optimizer = 'sgd'
            learning-rate = {self.rate}
            schedule = 'constant'
            momentum = {self.momentum}
            weight-decay = 0.0
            {sampler}
            steps = {self.steps}
            centered = false
            validation = 0
            initial-scale = 0.01
            initial-biases = 'zero'
        """


WORKLOADS = [
    Workload("many-chains", 805, hidden=500, batch=2000, steps=100, epochs=3, error_below=70),
    Workload("potts", 253, hidden=100, batch=500, steps=10, epochs=5, error_below=170, categorical=True),
    Workload("standard", 784, 500, batch=100, steps=1, epochs=1, error_below=23, momentum=0.5, persistent=False),
    Workload("standard-10", 784, 500, batch=100, steps=1, epochs=10, error_below=23, momentum=0.5, persistent=False),
]


class HandWritten:
    """The job as a careful user writes it: no autograd, the data on the device, and in place where it can be."""

    def __init__(self, workload: Workload, data: Array) -> None:
        self.workload = workload
        self.host = torch.from_numpy(data)
        self.data = self.host.to(torch.get_default_device(), copy=True)
        visible = workload.columns * (LETTERS if workload.categorical else 1)
        self.weights = torch.zeros(visible, workload.hidden)
        self.visible_bias = torch.zeros(visible)
        self.hidden_bias = torch.zeros(workload.hidden)
        self.parameters = [self.weights, self.visible_bias, self.hidden_bias]
        self.velocities = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.chains = torch.zeros(workload.batch, workload.hidden)
        self.rows = torch.zeros(workload.batch, dtype=torch.long)
        self.ones = torch.ones(workload.batch)

    def one_hot(self, letters: Array) -> Array:
        return torch.zeros(*letters.shape, LETTERS).scatter_(2, letters[:, :, None], 1.0).flatten(1)

    def states(self, rows: Array) -> Array:
        return self.one_hot(self.data[rows].long()) if self.workload.categorical else self.data[rows]

    def up(self, visible: Array) -> Array:
        return torch.addmm(self.hidden_bias, visible, self.weights).sigmoid_()

    def down(self, hidden: Array) -> Array:
        inputs = torch.addmm(self.visible_bias, hidden, self.weights.T)
        return inputs.unflatten(1, (-1, LETTERS)) if self.workload.categorical else inputs

    def draw_visible(self, hidden_means: Array) -> Array:
        inputs = self.down(torch.bernoulli(hidden_means))
        if self.workload.categorical:
            return self.one_hot(inputs.sub_(torch.empty_like(inputs).exponential_().log_()).argmax(2))
        return torch.bernoulli(inputs.sigmoid_())

    def update(self) -> None:
        workload = self.workload
        visible = self.states(self.rows)
        hidden = self.up(visible)
        negative_hidden = self.chains if workload.persistent else hidden
        for _ in range(workload.steps):
            negative = self.draw_visible(negative_hidden)
            negative_hidden = self.up(negative)
        if workload.persistent:
            self.chains.copy_(negative_hidden)
        rate = workload.rate / workload.batch
        weights, visible_bias, hidden_bias = self.velocities
        weights.addmm_(visible.T, hidden, beta=workload.momentum, alpha=rate)
        weights.addmm_(negative.T, negative_hidden, alpha=-rate)
        visible_bias.addmv_(visible.sub_(negative).T, self.ones, beta=workload.momentum, alpha=rate)
        hidden_bias.addmv_(hidden.sub_(negative_hidden).T, self.ones, beta=workload.momentum, alpha=rate)
        torch._foreach_add_(self.parameters, self.velocities)

    def train(self, graph: Any) -> float:
        """Returns the seconds that it took."""
        start = time.perf_counter()
        self.data.copy_(self.host)
        torch._foreach_zero_(self.parameters + self.velocities)
        self.weights.normal_(std=0.01)
        self.chains.fill_(0.5)
        for _ in range(self.workload.epochs):
            for rows in torch.randperm(len(self.data)).split(self.workload.batch):
                self.rows.copy_(rows)
                graph.replay() if graph else self.update()
        for parameter in self.parameters:
            parameter.cpu()
        return time.perf_counter() - start

    def error(self) -> float:
        visible = self.states(torch.arange(CHECKED_ROWS))
        inputs = self.down(self.up(visible))
        means = inputs.softmax(2).flatten(1) if self.workload.categorical else inputs.sigmoid()
        return float((means - visible).square().sum(1).mean())


def time_pytorch(workload: Workload, data: Array, precision: str, as_graph: bool, repeats: int) -> dict[str, float]:
    torch.backends.cuda.matmul.fp32_precision = precision
    job = HandWritten(workload, data)
    job.update()
    graph = torch.cuda.CUDAGraph() if as_graph else None
    if graph:
        with torch.cuda.graph(graph):
            job.update()
    runs = [(job.train(graph), job.error()) for _ in range(repeats)]
    return {"seconds": min(seconds for seconds, _ in runs), "error": max(error for _, error in runs)}


def time_rbm(workload: Workload, data: Array, program: str, backend: str, repeats: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [workload.save(data, Path(folder, "all")), workload.save(data[:CHECKED_ROWS], Path(folder, "checked"))]
        command = [program, *map(str, paths), workload.recipe(), f"--backend={backend}", f"--repeats={repeats}"]
        result: dict[str, float] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [workload.name for workload in WORKLOADS]
    # Python 3.11 would hold an empty list against `choices`.
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--program", required=True, help="the benchmarks' binary `gpu`")
    parser.add_argument("--backend", default="gpu")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in names]:
        parser.error(f"there is no workload `{unknown[0]}`: choose from {', '.join(names)}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    torch.set_default_device("cuda")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'workload':<14}{'program':<26}{'seconds':>8}{'ratio':>8}{'error':>8}")
    wrong = []
    for workload in WORKLOADS:
        if arguments.workloads and workload.name not in arguments.workloads:
            continue
        data = workload.data()
        ours = time_rbm(workload, data, arguments.program, arguments.backend, arguments.repeats)
        results = {f"rbm, {arguments.backend}": ours}
        for name, precision in [("float32", "ieee"), ("TF32", "tf32")]:
            for as_graph in (False, True):
                label = f"PyTorch, {name}, {'graph' if as_graph else 'eager'}"
                results[label] = time_pytorch(workload, data, precision, as_graph, arguments.repeats)
        for label, result in results.items():
            ratio = result["seconds"] / ours["seconds"]
            print(f"{workload.name:<14}{label:<26}{result['seconds']:>8.3f}{ratio:>8.2f}{result['error']:>8.1f}")
            if not result["error"] < workload.error_below:
                wrong.append(f"{workload.name} by {label}")
        print(f"{workload.name:<14}{'rbm, the first run':<26}{ours['first']:>8.3f}")
    if wrong:
        raise SystemExit(f"the error is too large: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
