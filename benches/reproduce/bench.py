"""What every case needs: the command, a scratch folder, and a way to report."""

import gzip
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

REPOSITORY = Path(__file__).resolve().parents[2]
MNIST = REPOSITORY / "datasets/mnist"


@dataclass
class Figure:
    """One measured quantity, with a value for each seed, shuffle or mask."""

    name: str
    values: Sequence[float]
    reference: str
    decimals: int = 2

    def __str__(self) -> str:
        ours = f"{statistics.fmean(self.values):.{self.decimals}f}"
        if len(self.values) > 1:
            spread, least, most = (f"{of(self.values):.{self.decimals}f}" for of in (statistics.stdev, min, max))
            ours += f" ± {spread} (n = {len(self.values)}, from {least} to {most})"
        return f"  {self.name:<40} {ours:<56} {self.reference}"


@dataclass
class Bench:
    """The settings of one invocation."""

    binary: Path
    scratch: Path
    data: Path | None
    seed_count: int | None
    flags: list[str]
    training_flags: list[str]

    @property
    def model(self) -> Path:
        return self.scratch / "model.safetensors"

    def seeds(self, usual: int = 3) -> range:
        return range(self.seed_count or usual)

    def outside(self, name: str) -> Path:
        """A file of the public data that does not come with the repository."""
        if self.data is None or not (self.data / name).exists():
            raise SystemExit(f"this case needs {name} in the folder that --data names: see docs/results.md")
        return self.data / name

    def run(self, *arguments: object) -> str:
        command = [str(self.binary), *map(str, arguments), "--quiet"]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            raise SystemExit(done.returncode)
        return done.stdout

    def apply(self, verb: str, *arguments: object) -> str:
        """Runs a command on the model that was trained last."""
        return self.run(verb, self.model, *arguments, *self.flags)

    def ask(self, verb: str, *arguments: object) -> Any:
        return json.loads(self.apply(verb, *arguments, "--json"))

    def train(self, data: Path, recipe: str | None, seed: int, *arguments: object) -> Any:
        settings = ["--recipe", REPOSITORY / f"recipes/{recipe}.toml"] if recipe else []
        flags = [*settings, *arguments, *self.flags, *self.training_flags]
        return json.loads(self.run("train", data, "-o", self.model, "--seed", seed, "--json", *flags))

    def time_training(self, data: Path, seed: int, *arguments: object) -> float:
        """The seconds that a user waits for a model, with no recipe."""
        start = time.perf_counter()
        self.train(data, None, seed, *arguments)
        return time.perf_counter() - start


Case = Callable[[Bench], Iterator[Figure]]


def training_time(runs: Sequence[Any]) -> Figure:
    return Figure("training time, s", [sum(epoch["seconds"] for epoch in run["epochs"]) for run in runs], "", 0)


def mnist(half: str) -> tuple[Any, Any]:
    """The images and labels of `train` or `t10k`."""
    images = np.frombuffer(gzip.decompress((MNIST / f"{half}-images-idx3-ubyte.gz").read_bytes()), "u1", offset=16)
    labels = np.frombuffer(gzip.decompress((MNIST / f"{half}-labels-idx1-ubyte.gz").read_bytes()), "u1", offset=8)
    return images.reshape(-1, 28, 28), labels
