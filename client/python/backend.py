"""What pip calls to build the wheel, in this directory or in the project's root."""

import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from scripts.package import contents, wheel


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    contents.build()
    with tempfile.TemporaryDirectory() as scratch:
        return wheel.make(Path(wheel_directory), Path(scratch))
