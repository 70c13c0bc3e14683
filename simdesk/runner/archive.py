"""Saves the case and trace of each run, and builds the run's report with the saved paths."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from simdesk.core.errors import InputError, SetupError
from simdesk.core.io.output_kinds import CASE
from simdesk.core.io.outputs import remove_output
from simdesk.core.scenario.case import Case, save_case
from simdesk.core.trace.events import Trace
from simdesk.core.trace.run_files import available_case_path, log_path, preferred_case_path, save_trace_and_log
from simdesk.core.trace.verdict import Verdict
from simdesk.report.run_report import RunReport, build_run_report


class Archive:
    """Saves the runs of one command, each under its own path.

    A file that cannot be written must not cost the user a verdict. So the first such error is held back, and raised
    when the `with` block ends, after the results have been reported.
    """

    def __init__(self, replay_command: Callable[[Path], str]) -> None:
        """`replay_command` returns the command that replays the case saved at a given path."""
        self._replay_command = replay_command
        self._first_error: InputError | SetupError | None = None
        self._paths: dict[Path, Path] = {}
        """Maps the preferred path of each case to the path that the case was given."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        if self._first_error and not exception_type:
            raise self._first_error

    def new_path(self, out: Path, scenario: str, is_replay: bool = False) -> Path:
        """Returns a path for the case of a new run. No other run in this archive has that path."""
        path = available_case_path(preferred_case_path(out, scenario, is_replay), {*self._paths.values()})
        self._paths[path] = path
        return path

    def actual_path(self, preferred: Path) -> Path:
        """Returns where the case with this preferred path is saved. The result is the same on every call."""
        if preferred not in self._paths:
            self._paths[preferred] = available_case_path(preferred, {*self._paths.values()})
        return self._paths[preferred]

    def save_run(self, trace: Trace, verdicts: list[Verdict], path: Path, case_only: bool = False) -> RunReport:
        """Saves the trace's case and, unless `case_only`, the trace beside it. Returns the run's report."""
        if not self.try_save_case(trace.case, path):
            return build_run_report(trace, verdicts, None, None, "none, since the case could not be saved")
        path = self.actual_path(path)
        trace_path = None
        try:
            trace_path = None if case_only else save_trace_and_log(trace, path)
        except (InputError, SetupError) as error:
            self._first_error = self._first_error or error
        report = build_run_report(trace, verdicts, path, trace_path, self._replay_command(path))
        if trace_path and trace.ending.failure_output:
            report.log = str(log_path(path))
        return report

    def try_save_case(self, case: Case, path: Path) -> bool:
        """Saves a case whose preferred path is `path`. Returns whether that succeeded."""
        return self.try_to_write(lambda: save_case(case, self.actual_path(path)))

    def try_to_write(self, write: Callable[[], None]) -> bool:
        """Calls `write`, and returns whether that succeeded."""
        try:
            write()
        except (InputError, SetupError) as error:
            self._first_error = self._first_error or error
            return False
        return True

    def discard_case(self, path: Path) -> None:
        """Removes the saved case whose preferred path is `path`."""
        remove_output(self.actual_path(path), CASE)
