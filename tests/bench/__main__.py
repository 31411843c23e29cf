"""./dev bench: measures each group beside its references, and prints one table.

A group is a module in this directory with `measure(bench) -> Iterable[Row]`.
It may name `NEEDS` to install, and `PROGRAMS` in build/bin to build.
"""

import argparse
import contextlib
import importlib
import io
import os
import sys
from pathlib import Path

from scripts.needs import Needs
from scripts.project import ROOT, build, build_products, programs
from tests.bench.harness.bench import Bench
from tests.bench.harness.table import Row, format_table
from tests.support.team import Team


def main() -> None:
    names = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("groups", nargs="*", metavar="NAME", help=f"of: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="small sizes; targets aren't judged")
    parser.add_argument(
        "--peers",
        action="append",
        default=[],
        type=os.path.abspath,
        metavar="DIR",
        help="look here for the peers' programs, before PATH",
    )
    parser.add_argument(
        "--keep",
        type=lambda text: Path(text).absolute(),
        metavar="DIR",
        help="keep large stores here, so that the next run needn't fill them",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.groups if name not in names]:
        parser.error(f"no group is named {unknown[0]}; there are {', '.join(names)}")

    groups = [importlib.import_module(f"tests.bench.{name}") for name in options.groups or names]
    extra = [f"bin/{name}" for group in groups for name in getattr(group, "PROGRAMS", ())]
    build(["--quiet", *programs(build_products()), *extra])
    path = [*options.peers, os.environ["PATH"]]
    for group in groups:
        path += map(str, getattr(group, "NEEDS", Needs()).install())

    # Descriptors that the calling shell leaked could keep steps from being cached.
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            os.set_inheritable(descriptor, descriptor <= 2)

    rows: list[Row] = []
    judge = not options.quick
    for group in groups:
        print(f"Measuring {group.__name__.rpartition('.')[2]}", file=sys.stderr)
        # The users' commands are logged on stdout, which is the table's.
        with Team() as team, contextlib.chdir(ROOT), contextlib.redirect_stdout(io.StringIO()):
            bench = Bench(team, options.quick, os.pathsep.join(path), options.keep)
            for row in group.measure(bench):
                # A run takes long, and may be cut short.
                print(format_table([row], judge=judge).splitlines()[-1], file=sys.stderr)
                rows.append(row)
    print(format_table(rows, judge=judge))


main()
