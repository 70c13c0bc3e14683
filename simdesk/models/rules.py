"""What a script makes of a screen: the first rule that has something to do there decides."""

from collections.abc import Sequence

from simdesk.core import keys
from simdesk.core.actions import Action, Click, Press, Scroll, Type
from simdesk.core.driver import Node
from simdesk.core.scenario import Match, Rule

Decision = tuple[str, Action | None]
"""What the model says, and what it asks for. Without an action it has finished."""


def decide(script: Sequence[Rule], nodes: Sequence[Node]) -> Decision:
    for rule in script:
        if rule.applies(nodes) and (decision := _follow(rule, nodes)):
            return decision
    return "I see no way to go on from this screen, so I am stopping.", None


def _follow(rule: Rule, nodes: Sequence[Node]) -> Decision | None:
    if rule.finish is not None:
        return rule.finish, None
    if rule.key:
        return f"I will press {rule.key}.", Press(keys.chord(rule.key))
    if rule.fill:
        return _fill(rule.fill, nodes)
    if rule.click and (node := rule.click.find(nodes)):
        return f"I will click {node.name}.", Click(node.center)
    if rule.scroll and (node := rule.scroll.find(nodes)):
        return f"I will scroll {node.name}.", Scroll(node.center, down=rule.down)
    return None


def _fill(wanted: Match, nodes: Sequence[Node]) -> Decision | None:
    node = next((node for node in nodes if wanted.names(node)), None)
    if not node or wanted.holds(node):
        return None
    if not node.focused:
        return f"I will click {node.name}.", Click(node.center)
    if node.value and not node.selected:
        return f"I will select what is in {node.name}.", Press(("ctrl", "a"))
    return f"I will fill in {node.name}.", Type(wanted.value) if wanted.value else Press(("backspace",))
