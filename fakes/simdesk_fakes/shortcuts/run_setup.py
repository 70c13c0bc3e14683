"""Switches on the shortcuts and measurements that the launch file names, in a harness's process or in its fork."""

from __future__ import annotations

import os

from simdesk_fakes import exit_report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from simdesk_fakes.branches import BranchRecorder


def prepare_process(launch: dict[str, Any]) -> BranchRecorder | None:
    """Does the set-up that is the same for all cases. Returns the recorder of branches, if there is to be one."""
    from simdesk_fakes import branches
    from simdesk_fakes.on_import import patch_on_import
    from simdesk_fakes.shortcuts import inline_programs, pillow_cache

    patch_on_import(inline_programs.PATCHES)
    patch_on_import(pillow_cache.PATCHES)
    if not (coverage := branches.import_coverage(launch["coverage"]) if launch["measured_files"] else None):
        return None
    patch_on_import(branches.PATCHES)
    return branches.BranchRecorder(coverage, launch["measured_files"])


def start_run(launch: dict[str, Any], recorder: BranchRecorder | None) -> None:
    """Does the set-up for one case."""
    from simdesk_fakes import client
    from simdesk_fakes.shortcuts import inline_programs, pillow_cache

    folder = os.environ["SIMDESK_SCOPE_DIR"]
    inline_programs.use_folder(os.path.join(folder, "bin") if launch["inline_programs"] else "")
    pillow_cache.use_folder(os.path.join(folder, "pillow") if launch["pillow_cache"] else "")
    if launch["inline_programs"]:
        client.keep_connection()
        exit_report.SECTIONS["overlapping_programs"] = inline_programs.would_have_overlapped
    if recorder and launch["measured_files"]:
        exit_report.SECTIONS["branches"] = recorder.stop
        recorder.start()
    observe_resources(launch)


def observe_resources(launch: dict[str, Any]) -> None:
    if launch["observe"]:
        from simdesk_fakes.shortcuts.resource_observer import ResourceObserver

        exit_report.SECTIONS["resources"] = ResourceObserver().finish
