"""A script played straight against its desktop, so that a scenario's own mistakes are not laid on a harness."""

from functools import partial

from simdesk.core.actions import Input, Wait, map_points
from simdesk.core.case import Case
from simdesk.core.geometry import project
from simdesk.models.rules import decide
from simdesk.world.limits import EpisodeOver
from simdesk.world.phases import next_phase
from simdesk.world.world import World


def rehearse(case: Case) -> str | None:
    """What goes wrong even with a perfect harness and no faults, if anything."""
    world = World(case)
    try:
        last_words = _play(world)
    except EpisodeOver:
        return "the script goes round in circles, and never finishes"
    if unmet := world.desktop.score()[1]:
        return f"{unmet[0]}; the script {last_words}"
    sequel = next_phase(case, world.desktop)
    return rehearse(sequel) if sequel else None


def _play(world: World) -> str:
    desktop, user, scenario = world.desktop, world.user, world.case.scenario
    device = desktop.main

    def heard(words: str) -> bool:
        return any(words.casefold() in text.casefold() for text in (scenario.task, *user.said, *spoken))

    spoken: list[str] = []
    while True:
        device.screenshot()
        view = device.view()
        world.limits.count_request(view.mark)
        user.messages()
        words, action = decide(scenario.script, view.nodes, heard)
        spoken.append(words)
        desktop.wait(world.case.settings.model_seconds)
        desktop.step()
        stopped = user.wants_stop()
        if not action:
            user.hear(words)
        if (stopped or not action) and not user.messages():
            return f"ends with {words!r}"
        if isinstance(action, Wait):
            desktop.wait(action.seconds)
        elif isinstance(action, Input) and not stopped:
            device.act(map_points(action, partial(project, source=view.size.rect, target=device.area)))
