"""Puts the stand-ins at the head of a command's `PATH` and `PYTHONPATH`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import simdesk_fakes


def with_stand_ins(variables: dict[str, str], folder: Path, real_tools: bool = False) -> dict[str, str]:
    """`simdesk_fakes` is copied into `folder`, so that the packages installed beside it stay out of reach.

    With `real_tools` only the `sitecustomize` is left.
    """
    programs, package = folder / "bin", folder / "python" / "simdesk_fakes"
    shutil.copytree(Path(simdesk_fakes.__file__).parent, package)
    programs.mkdir()
    if real_tools:
        shutil.rmtree(package / "overlay")
        (package / "overlay").mkdir()
        shutil.copy(Path(simdesk_fakes.__file__).parent / "overlay" / "sitecustomize.py", package / "overlay")
    for name in () if real_tools else simdesk_fakes.PROGRAMS:
        launch = shlex.join([sys.executable, "-I", "-S", str(package / "launch.py"), name])
        (programs / name).write_text(f'#!/bin/sh\nSIMDESK_URL={variables["SIMDESK_URL"]} exec {launch} "$@"\n')
        (programs / name).chmod(0o755)
    leading = {"PATH": [programs], "PYTHONPATH": [package / "overlay", package.parent]}
    paths = {
        name: os.pathsep.join(map(str, filter(None, [*first, variables.get(name)]))) for name, first in leading.items()
    }
    return variables | paths | {"SIMDESK_SCRATCH": str(folder), "PYTHONUNBUFFERED": "1"}
