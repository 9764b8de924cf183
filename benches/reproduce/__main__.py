import argparse
import shlex
import tempfile
from pathlib import Path

from . import __doc__, clusters, networks, published, real_tables, sequences, stacks, tables, waits
from .bench import REPOSITORY, Bench

CASES = published.CASES | clusters.CASES | tables.CASES | real_tables.CASES | sequences.CASES | stacks.CASES
CASES |= waits.CASES | networks.CASES


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/reproduce", description=__doc__)
    parser.add_argument("cases", nargs="+", choices=[*CASES, "all"], metavar="CASE", help=f"all, {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, help="the folder of the public data that does not come with rbm")
    parser.add_argument("--seeds", type=int, help="how many seeds to run, instead of each case's usual number")
    parser.add_argument("--backend", help="the backend to run on")
    parser.add_argument("--threads", help="the number of threads")
    parser.add_argument("--train", default="", metavar="FLAGS", help="further flags for `rbm train`")
    parser.add_argument("--binary", type=Path, default=REPOSITORY / "target/release/rbm", help="the rbm command")
    arguments = parser.parse_args()
    flags = [f"--{name}={value}" for name in ("backend", "threads") if (value := getattr(arguments, name))]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            arguments.binary, Path(scratch), arguments.data, arguments.seeds, flags, shlex.split(arguments.train)
        )
        for name in CASES if "all" in arguments.cases else arguments.cases:
            print(name, flush=True)
            for figure in CASES[name](bench):
                print(figure, flush=True)


main()
