"""Runs simdesk processes in temporary folders, and finds the processes and broken files that they leave behind."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from simdesk.core.errors import InputError
from simdesk.core.scenario.case import load_case
from simdesk.core.scenario.file import load_scenario
from simdesk.core.scenario.inventory import load_inventory
from simdesk.core.trace.file import load_trace
from simdesk.fuzz.corpus import load_corpus

ROOT = Path(__file__).parents[2]
SIMDESK = [sys.executable, "-m", "simdesk"]
OPERATOR = ["--", sys.executable, "-S", str(ROOT / "tests/mutants/shell_operator.py")]
"""The arguments that select a sound command harness."""
_PAGE_SCRIPT = ROOT / "simdesk/report/viewer/page/page.js"
_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_EXIT = 10


class Workspace(contextlib.ExitStack):
    """A working folder (`home`) and a TMPDIR (`temporary`) for simdesk processes. Both are removed on exit."""

    def __init__(self, home_parent=None, temporary_parent=None):
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(dir=home_parent)))
        self.temporary = Path(self.enter_context(tempfile.TemporaryDirectory(dir=temporary_parent)))
        self.out = self.home / "simdesk-out"
        self.env = os.environ | {"TMPDIR": str(self.temporary)}
        # The harness's ImageMagick leaves temporary files when it is killed, and these must not count as simdesk's.
        self.env["MAGICK_TEMPORARY_PATH"] = str(self.home)
        # This process adopts orphans, so a leftover process is found as its descendant and never by name.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._earlier_descendants = set(psutil.Process().children(recursive=True))

    def start(self, *arguments):
        """Starts simdesk, and returns its process with the added methods `read_stdout` and `read_stderr`.

        The output goes to files, because an orphan would hold a pipe open.
        """
        stdout, stderr = map(self.enter_context, map(tempfile.TemporaryFile, ["w+", "w+"]))
        process = subprocess.Popen(
            [*SIMDESK, *map(str, arguments)],
            cwd=self.home,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
        )
        process.read_stdout = partial(_read_from_start, stdout)
        process.read_stderr = partial(_read_from_start, stderr)
        return process

    def collect_leftovers(self):
        """Returns a line for each process and temporary file that is left after a wait, and kills those processes."""
        deadline = time.monotonic() + _SECONDS_TO_EXIT
        while (survivors := self._new_descendants()) and time.monotonic() < deadline:
            psutil.wait_procs(survivors, 0.1)
        leftovers = []
        for process in survivors:
            with contextlib.suppress(psutil.NoSuchProcess):
                leftovers.append(f"process {process.name()}")
                process.kill()
        psutil.wait_procs(survivors, _SECONDS_TO_EXIT)
        return leftovers + [f"temporary {path.name[:8]}" for path in self.temporary.iterdir()]

    def _new_descendants(self):
        return set(psutil.Process().children(recursive=True)) - self._earlier_descendants


def _read_from_start(file):
    file.seek(0)
    return file.read()


def broken_files(folder, allow_unfinished_traces=False):
    """Yields a line for each output file under `folder` that is incomplete or does not load. Skips hidden files."""
    for path in folder.rglob("[!.]*.*"):
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        validate = _VALIDATORS.get(path.name) or _VALIDATORS.get(path.suffix, Path.read_bytes)
        if path.parent.name == "corpus":
            validate = partial(load_corpus, bases=[])
        try:
            validate(path)
            if path.suffix == ".simtrace" and not allow_unfinished_traces:
                assert load_trace(path).ending.kind != "cut"
        except (InputError, ValueError, AssertionError, OSError) as error:
            yield f"broken {path.name}: {error}"


def _validate_export(path):
    for line in path.read_text().splitlines():
        for image in json.loads(line)["images_file_names"]:
            assert (path.parent / image).stat().st_size


def _validate_page(path):
    assert path.read_text().rstrip().endswith(_PAGE_SCRIPT.read_text().rstrip() + "\n</script>")


_VALIDATORS = {
    "inventory.json": load_inventory,
    ".json": load_case,
    ".simtrace": load_trace,
    ".yaml": load_scenario,
    ".jsonl": _validate_export,
    ".html": _validate_page,
}
"""By file name or suffix, a function that raises if the file is broken."""
