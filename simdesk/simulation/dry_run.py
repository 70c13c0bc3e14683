"""Plays a scenario's script without a harness, so that mistakes in the scenario are not blamed on a harness."""

import contextlib

from simdesk.core.computer.actions import Finish, Input, Wait
from simdesk.core.computer.clock import Clock
from simdesk.core.computer.driver import DriverError, Operate
from simdesk.core.scenario.case import Case
from simdesk.process.sandbox import ResourceLimits, Sandbox, copy_files_back, has_bubblewrap
from simdesk.provider.models.model import Route
from simdesk.provider.models.script_rules import is_gesture
from simdesk.simulation.limits import EpisodeLimits, EpisodeOver
from simdesk.simulation.phases import create_desktop, next_phase
from simdesk.simulation.script_player import PlayMode, ScriptPlayer, default_mode
from simdesk.simulation.user import SimulatedUser, advance_by_model_turn


class _DryRun:
    """A desktop and its user, without a provider, faults or a trace."""

    def __init__(self, case: Case) -> None:
        clock = Clock()
        self.settings = case.settings
        self.limits = EpisodeLimits(case.settings, enforced=True)
        self.user = SimulatedUser(case.scenario.user, clock, record=lambda event: None, refuses=lambda: False)
        self.desktop = create_desktop(case, clock, self.user.perform)


def find_dry_run_problem(case: Case) -> tuple[str, str] | None:
    """Checks that every phase reaches its goals with a perfect harness and no faults.

    Returns None if so. Otherwise returns the scenario key that is at fault, "script" or "commands", and the problem.
    """
    run = _DryRun(case)
    if problem := _try_script(run, default_mode(case.scenario)):
        return "script", problem
    if problem := _try_commands(_DryRun(case)):
        return "commands", problem
    next_case = next_phase(case, run.desktop)
    return find_dry_run_problem(next_case) if next_case else None


def route_reaches_goals(case: Case, route: Route) -> bool:
    """Whether the scripted model can reach the goals by `route`.

    Scripts are written for one action per screenshot, so they may not work in batches or on accessibility trees.
    """
    if route == "shell":
        # The commands are not run here. They count as working unless the scenario has events.
        return bool(case.scenario.commands) and not case.scenario.events
    return not _try_script(_DryRun(case), route)


def _try_script(run: _DryRun, mode: PlayMode) -> str | None:
    """Returns a description of the problem if the script does not reach the goals, and otherwise None."""
    if mode == "trees" and any(map(is_gesture, run.desktop.scenario.script)):
        return "across devices, a script can only click, fill, scroll, wait, ask and finish"
    try:
        final_text = _play_script(run, ScriptPlayer(run.desktop, mode))
    except DriverError as error:
        return f"{error.receipt.message}; `simdesk oracle capture` into this scenario's folder follows its script"
    except EpisodeOver:
        return "the script repeats itself, and never finishes"
    _, unmet = run.desktop.score()
    return f"{unmet[0]}; the script ends with {final_text!r}" if unmet else None


def _play_script(run: _DryRun, player: ScriptPlayer) -> str:
    """Plays until the script finishes or is stopped, and the user has nothing to add. Returns the last turn's text."""
    desktop, user = run.desktop, run.user
    while True:
        user.messages()  # This marks the messages as read, so that the call below returns only new ones.
        turn = player.next_turn(user.said, desktop.main.area)
        run.limits.count_request(turn.observation)
        finished = isinstance(turn.actions[0], Finish)
        advance_by_model_turn(desktop, user, run.settings.model_seconds, turn.text if finished else None)
        stopped = user.wants_stop()
        if (stopped or finished) and not user.messages():
            return turn.text
        for action in turn.actions:
            if isinstance(action, Wait):
                desktop.wait(action.seconds)
            elif isinstance(action, Input | Operate) and not stopped:
                receipt = player.devices[turn.device].act(action)
                # A window captured from a real app has no record of this action. Other errors do not end the play.
                if receipt.code == "NOT_CAPTURED":
                    raise DriverError(receipt)


def _try_commands(run: _DryRun) -> str | None:
    """Returns a description of the problem if the scenario's commands do not reach the goals, and otherwise None.

    The commands are not tried if no sandbox is available.
    """
    if not (commands := run.desktop.scenario.commands) or not has_bubblewrap():
        return None
    with contextlib.closing(Sandbox()) as sandbox:
        for command in commands:
            outcome = sandbox.run(["bash", "-c", command.guarded_script], run.desktop.files, ResourceLimits())
            if outcome.status:
                problem = f"the command {command.run!r} fails, or leaves {command.until!r} failing {outcome.stderr}"
                return problem.strip()
            copy_files_back(dict(run.desktop.files), outcome.files, run.desktop.files)
    run.desktop.run_due_events()
    _, unmet = run.desktop.score()
    return f"{unmet[0]} after the commands" if unmet else None
