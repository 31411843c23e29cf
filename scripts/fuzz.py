"""Runs libFuzzer, with ASan and UBSan, on each parser of tests/fuzz/parsers.cc."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.needs import Needs
from scripts.project import BUILD, CMAKE_BUILD, JOBS, ROOT, run_or_exit

CORPUS = ROOT / "tests/fuzz/corpus"
OUT = BUILD / "fuzz"
# Only these are instrumented. What they call comes from the ordinary build.
SOURCES = [
    "client/agent/frame.cc",
    "client/agent/message.cc",
    "client/src/local/pointer.cc",
    "client/src/observe/watch_list.cc",
    "common/compression.cc",
    "common/digest.cc",
    "common/encoding.cc",
    "common/join_string.cc",
    "common/recipe.cc",
    "common/s3_object.cc",
    "common/text.cc",
    "common/tree.cc",
    "common/units.cc",
    "server/blobs/packed_format.cc",
    "server/cache/intake.cc",
    "server/rpc/payload.cc",
    "server/rpc/resource_name.cc",
    "tests/fuzz/parsers.cc",
]
ARCHIVES = ["client/libhasrun.a", "common/libhasrun_common.a"]
LIBRARIES = ["absl_flat_hash_map", "grpc++", "libcrypto", "libzstd", "protobuf"]
SANITIZE = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def compile_source(source: str) -> Path:
    target = OUT / (source.replace("/", "_") + ".o")
    includes = [f"-I{ROOT / path}" for path in ("", "common/include", "client/include")]
    flags = ["-std=c++20", "-O1", "-gline-tables-only", *SANITIZE, *includes]
    run_or_exit("ccache", "clang++", *flags, "-c", ROOT / source, "-o", target)
    return target


def link() -> Path:
    with ThreadPoolExecutor(JOBS) as pool:
        objects = list(pool.map(compile_source, SOURCES))
    libraries = subprocess.check_output(["pkgconf", "--libs", *LIBRARIES], text=True).split()
    archives = [CMAKE_BUILD / archive for archive in ARCHIVES]
    run_or_exit("clang++", *SANITIZE, *objects, *archives, *libraries, "-o", OUT / "fuzzer")
    return OUT / "fuzzer"


def fuzz(fuzzer: Path, name: str) -> bool:
    # What it finds is kept for the next run.
    grown = OUT / name
    grown.mkdir(exist_ok=True)
    options = [
        f"-max_total_time={os.environ.get('HASRUN_FUZZ_SECONDS', '60')}",
        f"-seed={os.environ.get('HASRUN_TEST_SEED', '1')}",
        f"-artifact_prefix={OUT}/{name}-",
        "-timeout=20",
    ]
    result = subprocess.run(
        [str(fuzzer), *options, str(grown), str(CORPUS / name)],
        env=os.environ | {"HASRUN_FUZZ_PARSER": name},
        stderr=subprocess.PIPE,
        check=False,
    )
    lines = result.stderr.decode(errors="replace").splitlines()
    print(f"{name}:", "\n".join(lines[-60 if result.returncode else -1 :]), flush=True)
    return result.returncode == 0


def run() -> bool:
    Needs(apt=["clang", "libclang-rt-dev"]).install()
    OUT.mkdir(exist_ok=True)
    fuzzer = link()
    names = sorted(path.name for path in CORPUS.iterdir())
    with ThreadPoolExecutor(JOBS) as pool:
        return all(list(pool.map(lambda name: fuzz(fuzzer, name), names)))
