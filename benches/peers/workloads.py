"""The workloads, and their rows."""

import gzip
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

PIXELS, CLASSES = 784, 10
# An array of NumPy or of PyTorch: the hand-written code runs on either.
Array = Any
Job = Callable[[], object]


@dataclass
class Workload:
    """One entry of workloads.toml."""

    name: str
    task: str
    hidden: int
    further: bool = False
    source: str = "images"
    hidden_units: str = "binary"
    below: list[int] = field(default_factory=list)
    dropout: float = 0.0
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


def workload(name: str) -> Workload:
    entries = tomllib.loads(Path(__file__).parent.with_name("workloads.toml").read_text())["workload"]
    entry = next(entry for entry in entries if entry["name"] == name)
    return Workload(**{key.replace("-", "_"): value for key, value in entry.items()})


def load(work: Workload, path: Path) -> tuple[Array, Array]:
    """The rows and their labels, from a folder of images or from the file of a planted table."""
    if work.source != "images":
        return np.load(path)[: work.rows], np.zeros(0)

    def values(name: str, header: int) -> Array:
        return np.frombuffer(gzip.decompress((path / name).read_bytes()), np.uint8, offset=header)

    pixels = values("train-images-idx3-ubyte.gz", 16).reshape(-1, PIXELS)[: work.rows]
    images = (pixels > 127 if work.thresholded else pixels / 255).astype(np.float32)
    return images, values("train-labels-idx1-ubyte.gz", 8)[: work.rows].astype(np.int64)
