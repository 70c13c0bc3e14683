"""Finds the reply format of a log. No trial can be run, so the format that reads most of its replies is taken."""

from collections.abc import Iterable, Sequence
from itertools import product

from msgspec.structs import replace

from simdesk.core.computer.actions import Input, Unknown
from simdesk.core.llm.conversation import Message, Reply, Request, texts_in
from simdesk.core.llm.reply_format import Detection, ReplyFormat
from simdesk.core.trace.events import Trace
from simdesk.provider.dialects import format_dialect
from simdesk.provider.inference.proposal import Proposal, propose
from simdesk.provider.roles import ActorPrompt

_MAX_REQUESTS_READ, _MAX_REPLIES_READ = 4, 40
_MAX_ENVELOPES, _MAX_TEMPLATES = 4, 4
_MIN_SHARE_READ = 0.8
"""A format that reads fewer of the replies would report the others as the model's mistakes."""


def format_in_log(trace: Trace) -> Detection | None:
    for exchange in trace.answered[:_MAX_REQUESTS_READ]:
        request = exchange.request
        proposal = propose(request, [trace.case.scenario.task])
        # Which of a harness's own tools does what is too uncertain without a trial.
        if not proposal.drives_computer or proposal.carrier == "tool":
            continue
        actor = ActorPrompt(request, proposal.verb_words)
        replies = [each.reply for each in trace.answered if each.reply and actor.matches(each.request)]
        replies = replies[:_MAX_REPLIES_READ]
        examples = [*texts_in(Message("assistant", reply.blocks) for reply in replies)]
        best = _best_format(propose(request, [trace.case.scenario.task], examples), request, replies)
        if (count := _count_read(best, request, replies)) and count >= _MIN_SHARE_READ * (len(replies) - 1):
            return Detection(best, (f"the log's reply format is read from its prompt; {proposal.space}",))
    return None


def _best_format(proposal: Proposal, request: Request, replies: Sequence[Reply]) -> ReplyFormat:
    """Improves the likeliest format, one part at a time."""

    def most_read(formats: Iterable[ReplyFormat]) -> ReplyFormat:
        return max(formats, key=lambda each: _count_read(each, request, replies))

    best = proposal.best_guess()
    pairs = product(dict.fromkeys([best.reply, *proposal.envelopes[:_MAX_ENVELOPES]]), proposal.clicks[:_MAX_TEMPLATES])
    best = most_read(
        replace(best, reply=envelope, actions=best.actions | {"click": click.template}) for envelope, click in pairs
    )
    for action in sorted(best.actions.keys() - {"click"}):
        others = (each.template for each in proposal.ranked(action)[:_MAX_TEMPLATES] if not each.is_whole_reply)
        templates = [best.actions[action], *others]
        best = most_read([replace(best, actions=best.actions | {action: each}) for each in templates])
    return best


def _count_read(declaration: ReplyFormat, request: Request, replies: Sequence[Reply]) -> int:
    """Returns how many replies the format reads whole, or 0 if it finds no input in any."""
    dialect = format_dialect(declaration, request)
    # A log does not say where a named element was.
    if dialect.name_kinds:
        return 0
    read = [[action for asked in dialect.decode(reply) for action in asked.actions] for reply in replies]
    if not any(isinstance(action, Input) for actions in read for action in actions):
        return 0
    return sum(bool(actions) and Unknown not in map(type, actions) for actions in read)
