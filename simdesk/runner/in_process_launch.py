"""Applies a `Launch` to a harness that runs in this process. A command's own process does that for itself."""

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import lru_cache

from simdesk_fakes.branches import BranchRecorder
from simdesk_fakes.shortcuts import inline_programs
from simdesk_fakes.shortcuts.resource_observer import ResourceObserver

from simdesk.runner.isolation.this_process import patching
from simdesk.runner.launch import Launch
from simdesk.runner.server.router import Router


@contextlib.contextmanager
def applying_launch(launch: Launch, router: Router) -> Iterator[None]:
    """Takes the launch's shortcuts within the block, and fills its report. The episode must have begun."""
    report = launch.report

    def collect_arcs(recorder: BranchRecorder) -> None:
        for path, arcs in recorder.stop().items():
            report.arcs[path].update(arcs)

    def note_overlap() -> None:
        report.has_overlapping_programs |= inline_programs.would_have_overlapped()

    with contextlib.ExitStack() as stack:
        if launch.inline_programs:
            # The episode has put the stand-ins' folder first on the path.
            inline_programs.use_folder(os.environ["PATH"].partition(os.pathsep)[0])
            stack.callback(inline_programs.use_folder, "")
            stack.callback(note_overlap)
            stack.enter_context(patching(inline_programs.PATCHES))
        if launch.observe:
            observer = ResourceObserver()
            stack.callback(lambda: report.resources.update(observer.finish(), router.written_files))
        # A debugger or the user's own measurement of coverage would stop working if its tracer were replaced.
        if launch.measured_files and not sys.gettrace():
            recorder = _branch_recorder(launch.measured_files)
            recorder.start()
            stack.callback(collect_arcs, recorder)
        yield


@lru_cache(maxsize=1)
def _branch_recorder(patterns: tuple[str, ...]) -> BranchRecorder:
    import coverage

    return BranchRecorder(coverage, patterns)
