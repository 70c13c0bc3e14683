"""Builds a verdict's `Detail`, which tells apart two defects with the same cause, so that a baseline accepts only one.

Baselines store these texts. They must be the same in every run that shows the defect, and must never be reworded.
"""

import re
import unicodedata
from collections.abc import Sequence

from simdesk.checks.comparison import ROUNDING_PIXELS, Difference, model_space
from simdesk.checks.exemptions import fired_faults, fired_faults_by_request
from simdesk.checks.steps import Step, steps
from simdesk.core.computer.actions import Input, Press, Type, points_of
from simdesk.core.computer.geometry import project
from simdesk.core.llm.conversation import common_prefix_length
from simdesk.core.llm.descriptions import action_name
from simdesk.core.text import tag_of
from simdesk.core.trace.events import Trace
from simdesk.core.trace.verdict import Detail, Miss, Verdict, without_run_details

_CONSEQUENCE_CHECKS = ("liveness.exit", "liveness.goal")
"""These checks often fail only as a consequence of a defect that another check reports."""
UNSCALED_COORDINATES = Detail("the model's coordinates are not scaled to the screen")
_FUNCTION_KEY = re.compile(r"^f\d+$")
_TEMPORARY_PATH = re.compile(r"/\S*\b(tmp|temp)\S*", re.IGNORECASE)
_QUOTED_DATA = re.compile(r"""'.*'|".*"|\[.*\]|\{.*\}""")
_MODULE_PATH = re.compile(r"^(?:[\w<>]+\.)+(?=_*[A-Z])")
"""Matches the module path before an exception's class name, which changes whenever the class is moved."""
_ERROR_QUOTING_CODE = re.compile(r"(Key|Attribute|Name|UnboundLocal|Type|Import|ModuleNotFound)Error\b")
"""These errors quote a name from the code. Others tend to quote data, which differs from run to run."""


def misplacement_detail(difference: Difference, step: Step) -> Detail:
    """Describes an action that differs from the asked one only in its position, by the point that is furthest off."""
    pairs = zip(points_of(difference.asked[0]), points_of(difference.done[0]), strict=False)
    aimed, landed = max(pairs, key=lambda pair: abs(pair[0].x - pair[1].x) + abs(pair[0].y - pair[1].y))
    space, area = model_space(step), step.area
    unscaled = project(aimed, area, space)
    if space != area and max(abs(unscaled.x - landed.x), abs(unscaled.y - landed.y)) <= difference.tolerance:
        return UNSCALED_COORDINATES
    return Detail(miss=Miss(aimed, landed, round(area.width / space.width, 3)))


def history_position_detail(asked: Input, repeated: Input, step: Step) -> Detail:
    """Describes a call that the history shows at other points: at those on the screen, or else by the call's type."""
    space, area = model_space(step), step.area
    tolerance = ROUNDING_PIXELS * max(1, area.width / space.width)
    on_screen = zip((project(point, space, area) for point in points_of(asked)), points_of(repeated), strict=False)
    if all(max(abs(one.x - other.x), abs(one.y - other.y)) <= tolerance for one, other in on_screen):
        return Detail("the screen's coordinates take the place of the model's")
    return Detail(action_name(asked))


def omission_detail(asked: Input) -> Detail:
    """Describes a dropped action by its type, and by the class of its key or of its most unusual character."""
    if isinstance(asked, Press):
        key = asked.keys[-1]
        name = _character_class(key) if len(key) == 1 else _FUNCTION_KEY.sub("a function key", key)
        return Detail(f"{action_name(asked)} of {name}")
    return Detail(f"text with {_character_class(asked.text)}" if isinstance(asked, Type) else action_name(asked))


def _character_class(text: str) -> str:
    if not text.isascii():
        return "a character beyond ASCII"
    if not text.isprintable():
        return "a control character"
    return "a letter or digit" if text.replace(" ", "").isalnum() else "a symbol"


def alteration_detail(asked: Input, done: Input) -> Detail:
    """Describes how an action was changed, apart from its position."""
    if type(asked) is not type(done):
        return Detail(f"becomes {tag_of(done)}")
    if isinstance(asked, Type) and isinstance(done, Type):
        return Detail(_describe_text_change(asked.text, done.text))
    if isinstance(asked, Press) and isinstance(done, Press) and set(asked.keys) != set(done.keys):
        lost, gained = sorted({*asked.keys} - {*done.keys}), sorted({*done.keys} - {*asked.keys})
        return Detail(f"{'+'.join(lost) or 'nothing'} becomes {'+'.join(gained) or 'nothing'}")
    changed_fields = [name for name in asked.__struct_fields__ if getattr(asked, name) != getattr(done, name)]
    return Detail(f"changes {', '.join(name for name in changed_fields if name not in ('at', 'to'))}")


def _describe_text_change(asked: str, done: str) -> str:
    """Describes the change by the class of the first character that differs."""
    position = common_prefix_length(asked, done)
    if position == len(asked):
        return "text is added"
    character = asked[position]
    if not character.isascii():
        subject = "a character beyond ASCII"
    elif character.isalnum():
        subject = "a letter or digit"
    else:
        subject = unicodedata.name(character, ascii(character)).lower()
    return f"{subject} is {'lost' if len(done) < len(asked) else 'changed'}"


def crash_detail(error: str, source_line: str) -> Detail:
    """Describes a crash by the traceback's last line, `error`, and the harness's own source line that led to it."""
    error = _MODULE_PATH.sub("", error)
    if source_line and not _ERROR_QUOTING_CODE.match(error):
        error = _QUOTED_DATA.sub(_identifier_or_ellipsis, error)
    if not _ERROR_QUOTING_CODE.match(error):
        error = without_run_details(_TEMPORARY_PATH.sub("...", error))
    return Detail(f"{error} at `{source_line}`" if source_line else error)


def _identifier_or_ellipsis(quoted: re.Match[str]) -> str:
    """Keeps a single quoted word, as in `unknown action 'scroll'`, since it says which case the code lacks."""
    return quoted[0] if quoted[0][1:-1].isidentifier() else "..."


def last_step_detail(trace: Trace) -> Detail:
    """Describes a run that hangs, loops or gives up: by its last fault, or else by the model's last actions."""
    if faults := fired_faults(trace):
        return Detail(f"after {faults[-1]}")
    tags = dict.fromkeys(tag_of(action) for step in steps(trace)[-1:] for action in step.asked)
    return Detail(
        f"in {without_run_details(trace.case.scenario.name)}, at {', '.join(tags) or 'a reply without actions'}"
    )


def consequence_detail(verdict: Verdict, failures: Sequence[Verdict], trace: Trace) -> Detail | None:
    """Describes a runaway or a missed goal by the other checks that fail in the run. Returns None if none does."""
    if verdict.check not in _CONSEQUENCE_CHECKS or trace.ending.kind in ("crashed", "hung"):
        return None
    failed_checks = {failure.check for failure in failures if failure.check not in _CONSEQUENCE_CHECKS}
    # A cache defect only costs money, so it explains neither.
    reasons = sorted(check for check in failed_checks if not check.startswith("cache."))
    return Detail(f"follows from {', '.join(reasons)}") if reasons else None


def follows_a_fault(verdict: Verdict, trace: Trace) -> bool:
    """Whether a fault has fired by the verdict's request. A detour does not count, since it asks for legal actions."""
    return any(
        kinds - {"detour"}
        for number, kinds in fired_faults_by_request(trace).items()
        if verdict.request is None or number <= verdict.request
    )
