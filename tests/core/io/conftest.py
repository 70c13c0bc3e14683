"""Defines fixtures for the tests of which files simdesk writes, and with which permissions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def usual_umask():
    old_umask = os.umask(0o022)
    yield
    os.umask(old_umask)


@pytest.fixture
def sample(cli):
    """A function that copies a file or folder from tests/samples/v1 into the current folder."""

    def copy(name, to=None, mode=0o644):
        source, target = ROOT / "tests" / "samples" / "v1" / name, Path(to or name)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(source, target)
            target.chmod(mode)
        return target

    return copy


@pytest.fixture
def crashing(cli):
    """The command-line options for a harness that prints a line and crashes."""
    sys.modules.pop("crashing_harness", None)  # An earlier test has imported it from another folder.
    Path("crashing_harness.py").write_text("def main(sim):\n    print('so far')\n    raise KeyError('lost')\n")
    return ["--harness", "crashing_harness:main"]


@pytest.fixture
def serve(cli):
    """A function that starts `simdesk serve`, ends it once it listens, and returns all that it printed."""

    def run(*arguments):
        command = [sys.executable, "-m", "simdesk", "serve", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0) as process:
            try:
                first_line = process.stdout.readline()
            finally:
                process.terminate()
            return (first_line + process.stdout.read()).decode()

    return run
