"""Puts the stand-ins at the head of a command's `PATH` and `PYTHONPATH`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import simdesk_fakes


def with_stand_ins(variables: dict[str, str], folder: Path) -> dict[str, str]:
    """`simdesk_fakes` is copied into `folder`, so that the packages installed beside it stay out of reach."""
    programs, package = folder / "bin", folder / "python" / "simdesk_fakes"
    shutil.copytree(Path(simdesk_fakes.__file__).parent, package)
    programs.mkdir()
    for name in simdesk_fakes.PROGRAMS:
        launch = shlex.join([sys.executable, "-I", "-S", str(package / "launch.py"), name])
        (programs / name).write_text(f'#!/bin/sh\nSIMDESK_URL={variables["SIMDESK_URL"]} exec {launch} "$@"\n')
        (programs / name).chmod(0o755)
    leading = {"PATH": [programs], "PYTHONPATH": [package / "overlay", package.parent]}
    paths = {
        name: os.pathsep.join(map(str, filter(None, [*first, variables.get(name)]))) for name, first in leading.items()
    }
    return variables | paths | {"SIMDESK_SCRATCH": str(folder), "PYTHONUNBUFFERED": "1"}
