"""Tells whether a harness is still the one that a corpus was made with, and is still judged in the same way."""

import contextlib
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import xxhash

from simdesk import checks
from simdesk.checks.custom import CUSTOM_CHECKS
from simdesk.core.scenario.case import Case
from simdesk.core.trace.digest import digest
from simdesk.fuzz.probe import Sample
from simdesk.runner.options import Options


class Fingerprint:
    """Covers the probe's run, the cases, the checks, the installed packages and the harness's own files."""

    def __init__(self, reference: Sample, bases: Sequence[Case], options: Options) -> None:
        process = reference.report.process
        # Neither the code of a command in another language nor that of the user's own checks is known.
        self._is_code_known = (bool(process) or not options.command) and not CUSTOM_CHECKS
        steps = json.loads(process.observation)["steps"] if process else [{"path": sys.path}]
        folders = {Path(folder) for step in steps for folder in step.get("path", ())}
        packages = sorted({path.name for folder in folders for path in folder.glob("*.dist-info")})
        judging = [options.ignore, options.budget, options.tools, options.models, options.trust, options.timeout]
        self._settings = msgspec.json.encode([digest(reference.traces[0]), bases, judging, ascii(packages)])
        self._files = {*reference.report.own_files, *map(str, Path(checks.__file__).parent.glob("*.py"))}

    def with_files(self, paths: Iterable[str]) -> str:
        """Returns the hash, or "" if the harness's code is not known. `paths` adds files that only some cases use."""
        if not self._is_code_known:
            return ""
        hasher = xxhash.xxh64(self._settings)
        for path in sorted({*self._files, *paths}):
            if Path(path).is_file():
                with contextlib.suppress(OSError):
                    hasher.update(Path(path).read_bytes())
        return hasher.hexdigest()
