#!/usr/bin/env python3
"""Records the files and answers of a release, which every later version is tested against.

Usage: tests/released/record.py PATH/TO/rbm

It makes a folder beside itself that is named after the version. A recorded folder is never changed.
"""

import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

RBM = Path(sys.argv[1]).resolve()
ROWS, QUERY_ROWS, BATCH_SIZE, EPOCHS = 120, 4, 5, 8
UPDATES_PER_EPOCH = ROWS // BATCH_SIZE

# The name of each model, its data and its flags.
MODELS = {
    "binary": ("bits.csv", "--ignore kind --sampler pcd"),
    "classifier": ("bits.csv", "--label kind"),
    "discriminative": ("bits.csv", "--label kind --objective discriminative"),
    "clusters": ("bits.csv", "--label kind --sampler cd"),
    "table": ("table.csv", "--label kind"),
    "ranges": ("ranges.csv", ""),
    "alignment": ("alignment.fasta", ""),
    "sparse": ("sparse.svm", ""),
}
# A signal leaves a checkpoint within an epoch, or after its last update. A crash leaves a periodic one.
Moment = Literal["mid-epoch", "last update", "periodic"]
# The name of each checkpoint, its moment, its inputs and its settings.
CHECKPOINTS: dict[str, tuple[Moment, str, str]] = {
    "cd-momentum-average": ("mid-epoch", "bits.csv --ignore kind", "--sampler cd --momentum 0.9 --average 4"),
    "cd-noise-labels": ("last update", "table.csv --label kind", "--sampler cd --optimizer adam"),
    "pcd-adam-centered": ("mid-epoch", "bits.csv --label kind", "--sampler pcd --steps 1 --centered"),
    "pcd-init": (
        "periodic",
        "bits.csv --ignore kind --init binary.safetensors",
        "--steps 1 --momentum 0.5 --sampler pcd",
    ),
    # Its best model is that of epoch 4, which only the checkpoint holds.
    "pcd-patience": (
        "last update",
        "bits.csv --label kind --validation bits-query.csv",
        "--sampler pcd --steps 1 --learning-rate 0.8 --schedule constant --patience 3",
    ),
    "pt-noise-average": ("mid-epoch", "table.csv --label kind", "--sampler pt --temperatures 3 --average 4"),
    "pt-alignment": ("last update", "alignment.fasta", "--sampler pt --temperatures 3"),
    "pt-ranges": ("last update", "ranges.csv", "--sampler pt --temperatures 3"),
    "sparse-discriminative": ("last update", "sparse.svm", "--objective discriminative --momentum 0.5"),
}


def rbm(line: str) -> str:
    return subprocess.check_output([RBM, *line.split()], text=True)


def joined(cells: Iterable[object]) -> str:
    return ",".join(map(str, cells))


def write_data(name: str, header: list[str], rows: list[str]) -> None:
    """Writes the training rows, and apart from them a few to ask about."""
    for path, part in [(name, rows[QUERY_ROWS:]), (name.replace(".", "-query."), rows[:QUERY_ROWS])]:
        Path(path).write_text("\n".join(header + part) + "\n")


def make_data() -> None:
    """Rows of three overlapping kinds, so that chains mix well."""
    draw = random.Random(0)
    bits, table, ranges, alignment, sparse = [], [], [], [], []
    for row in range(QUERY_ROWS + ROWS):
        kind = row % 3
        name = ["ash", "elm", "oak"][kind]
        bits.append(joined([name, *(int(draw.random() < (0.8 if at % 3 == kind else 0.2)) for at in range(9))]))
        sizes = [f"{draw.gauss(mean, 0.5):.2f}" for mean in (5 + kind, -kind)]
        cells = [*sizes, ["clay", "loam", "sand"][kind] if draw.random() < 0.8 else "loam", draw.choice(["no", "yes"])]
        table.append(joined([name, *("" if row >= QUERY_ROWS and draw.random() < 0.05 else cell for cell in cells)]))
        ranges.append(joined([f"{draw.lognormvariate(kind, 1):.2f}", 1 + kind + draw.randrange(3), f"0{2138 + kind}"]))
        letters = (letter if draw.random() < 0.7 else draw.choice("ACGT-") for letter in "ACGTACG"[kind : kind + 5])
        alignment.append(f">{row}\n{''.join(letters)}")
        words = sorted({draw.randrange(1, 16) + 8 * kind for _ in range(3)})
        sparse.append(" ".join([str(kind), *(f"{word}:1" for word in words)]))
    write_data("bits.csv", ["kind," + joined("abcdefghi")], bits)
    write_data("table.csv", ["kind,height,lean,soil,pruned"], table)
    write_data("ranges.csv", ["income,rating,postcode"], ranges)
    write_data("alignment.fasta", [], alignment)
    write_data("sparse.svm", [], sparse)
    Path("table-holes.csv").write_text("height,lean,soil,pruned\n,0.00,clay,no\n7.25,,sand,yes\n6.00,-1.00,,no\n")
    Path("weights.csv").write_text("".join(joined(round(draw.gauss(0, 1), 2) for _ in "abc") + "\n" for _ in range(4)))
    Path("visible-bias.csv").write_text("0.5,-0.25,1.5,-1\n")
    Path("hidden-bias.csv").write_text("-0.5,0.75,0.25\n")
    Path("imported-query.csv").write_text("1,0,0,1\n0,1,1,1\n0,0,0,0\n")


def summary(samples: dict[str, Any]) -> list[dict[str, Any]]:
    """The mean and spread of each column of numbers, and of the presence of each word."""
    figures = []
    for place, cells in enumerate(zip(*samples["samples"], strict=True)):
        for word in sorted(set(cells)) if isinstance(cells[0], str) else [None]:
            values = cells if word is None else [float(cell == word) for cell in cells]
            mean, spread = round(statistics.fmean(values), 4), round(statistics.pstdev(values), 4)
            figures.append({"column": place, "word": word, "mean": mean, "spread": spread})
    return figures


def record_answers(name: str, query: str) -> None:
    model = f"{name}.safetensors"
    info = json.loads(rbm(f"info {model} --json"))
    generative = info["settings"].get("objective") != "discriminative"
    commands = ["transform", *(["predict", "predict --probabilities"] if info["schema"]["classes"] else [])]
    commands += ["score", "reconstruct", "evaluate --likelihood"] if generative else ["evaluate"]
    lines = [f"{command} {model} {query}" for command in commands]
    lines += [f"impute {model} table-holes.csv"] if name == "table" else []
    answers = {f"info {model}": info} | {line: json.loads(rbm(f"{line} --json --quiet")) for line in lines}
    if generative:
        line = f"sample {model} --count 1000 --seed 1"
        answers[line] = summary(json.loads(rbm(f"{line} --json --quiet")))
    entries = (f"{json.dumps(line)}: {json.dumps(answer, separators=(',', ':'))}" for line, answer in answers.items())
    Path(f"{name}.answers.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")


def interrupt(line: str, model: Path, periodic: bool) -> None:
    """Pauses training at a random moment, and then makes it fail so that it leaves a checkpoint."""
    with subprocess.Popen([RBM, *line.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        next(note for note in run.stderr or () if note.startswith("settings:"))
        time.sleep(random.uniform(0, 0.01))
        run.send_signal(signal.SIGSTOP)
        # Training looks for a signal ten times a second, and a periodic checkpoint is due after a second.
        time.sleep(1.1 if periodic else 0.11)
        model.unlink(missing_ok=True)
        # With a folder in its way the model cannot be saved, so the checkpoint stays.
        model.mkdir()
        if not periodic:
            run.send_signal(signal.SIGINT)
        run.send_signal(signal.SIGCONT)
        run.communicate()
    model.rmdir()


def updates_in(checkpoint: bytes) -> int:
    header = json.loads(checkpoint[8 : 8 + int.from_bytes(checkpoint[:8], "little")])
    return int(json.loads(header["__metadata__"]["rbm-checkpoint"])["updates"])


def record_checkpoint(name: str, moment: Moment, inputs: str, settings: str) -> dict[str, Any]:
    """Few updates remain, since a rounding error that flips one draw sends training elsewhere."""
    settings += f" --hidden 5 --epochs {EPOCHS} --batch-size {BATCH_SIZE} --seed 7"
    model, checkpoint = Path(f"{name}.safetensors"), Path(f"{name}.safetensors.checkpoint")
    line = f"train {inputs} {settings} --threads 1 -o {model}"
    epochs = 0.0
    while not (EPOCHS - 3 <= epochs <= EPOCHS - 1 and epochs.is_integer() != (moment == "mid-epoch")):
        checkpoint.unlink(missing_ok=True)
        interrupt(line, model, moment == "periodic")
        epochs = updates_in(checkpoint.read_bytes()) / UPDATES_PER_EPOCH if checkpoint.exists() else 0.0
    shutil.copyfile(checkpoint, f"{name}.checkpoint")
    rbm(f"{line} --resume --quiet")
    return {"name": name, "inputs": inputs, "settings": settings, "moment": moment, "epochs_done": round(epochs, 2)}


def main() -> None:
    folder = Path(__file__).parent / rbm("--version").split()[-1]
    folder.mkdir()
    os.chdir(folder)
    make_data()
    for name, (data, flags) in MODELS.items():
        settings = "--hidden 5 --epochs 12 --batch-size 2 --learning-rate 0.02"
        rbm(f"train {data} {flags} {settings} --quiet -o {name}.safetensors")
        record_answers(name, data.replace(".", "-query."))
    biases = "--visible-bias visible-bias.csv --hidden-bias hidden-bias.csv"
    for units in ["binary", "gaussian"]:
        rbm(f"import --weights weights.csv {biases} --units {units} --quiet -o imported-{units}.safetensors")
        record_answers(f"imported-{units}", "imported-query.csv")
    runs = [record_checkpoint(name, *run) for name, run in CHECKPOINTS.items()]
    Path("checkpoints.json").write_text(json.dumps(runs, indent=2) + "\n")


main()
