"""Groups requests into conversations, and finds where a request rewrites the history that was sent before it.

The APIs are stateless and a harness may interleave several conversations, so a request is assigned to the
conversation whose latest request it resembles most. The cache checks use the rewrites.
"""

from collections import Counter
from dataclasses import dataclass

from simdesk.core.llm.conversation import Call, Text, common_prefix_length
from simdesk.core.llm.exchange import PrefixRewrite, Usage
from simdesk.provider.prefixes import Prefixes

_MAX_CONVERSATIONS = 64


@dataclass
class _Conversation:
    first_number: int
    is_side_call: bool
    last_number: int
    last_prompt: Prefixes


class ConversationTracker:
    """Tracks the most recently used conversations of a run."""

    def __init__(self) -> None:
        self._conversations: list[_Conversation] = []

    def assign(self, prompt: Prefixes, number: int, is_side_call: bool) -> tuple[int, PrefixRewrite | None]:
        """Assign request `number` to a conversation, or start a new one.

        Returns the number of that conversation's first request, and what this request rewrites of the previous one.
        The rewrite has no price yet.
        """
        candidates = [
            (_similarity(conversation.last_prompt, prompt, is_side_call), conversation.last_number, conversation)
            for conversation in self._conversations
            if conversation.is_side_call == is_side_call
        ]
        # Of equally similar conversations, the one that was used last wins.
        similarity, _, conversation = max(candidates, default=(0, 0, None))
        if not conversation or not similarity:
            self._conversations.append(_Conversation(number, is_side_call, number, prompt))
            self._conversations = self._conversations[-_MAX_CONVERSATIONS:]
            return number, None
        rewrite = _find_rewrite(conversation.last_prompt, prompt, conversation.last_number)
        conversation.last_number, conversation.last_prompt = number, prompt
        self._conversations.sort(key=lambda conversation: conversation.last_number)
        return conversation.first_number, rewrite


def _similarity(old: Prefixes, new: Prefixes, is_side_call: bool) -> int:
    """Count the signs that `new` continues `old`. No single sign survives every context policy.

    A side call continues another only if it extends the whole of it.
    """
    if is_side_call:
        return 1 if common_prefix_length(old.blocks, new.blocks) == len(old.blocks) else 0
    if bool(old.request.tools) != bool(new.request.tools):
        return 0
    signs = (_first_user_text, _tool_names, _call_ids) if new.request.tools else (_first_user_text, _system, _replies)
    return sum(bool(sign(old) & sign(new)) for sign in signs)


# Each sign is a set, and two prompts share the sign if their sets intersect. So a set with one item tests for equality.
def _first_user_text(prompt: Prefixes) -> set[object]:
    return {next((block for role, block in prompt.blocks if role == "user" and isinstance(block, Text)), None)}


def _tool_names(prompt: Prefixes) -> set[object]:
    names = frozenset(tool.name for tool in prompt.request.tools)
    return {names} if names else set()


def _call_ids(prompt: Prefixes) -> set[object]:
    return {block.id for _, block in prompt.blocks if isinstance(block, Call)}


def _system(prompt: Prefixes) -> set[object]:
    blocks = tuple(block for role, block in prompt.blocks if role == "system")
    return {blocks} if blocks else set()


def _replies(prompt: Prefixes) -> set[object]:
    return {block for role, block in prompt.blocks if role == "assistant"}


def _find_rewrite(old: Prefixes, new: Prefixes, previous: int) -> PrefixRewrite | None:
    """Return how `new` departs from `old`, which is request number `previous`. None if `new` only appends to it."""
    position = common_prefix_length(old.blocks, new.blocks)
    if position == len(old.blocks):
        return None
    # Count the tokens that are sent again. A block that was sent once counts once, however many copies `new` holds.
    unmatched, tokens = Counter(old.blocks[position:]), 0
    for index in range(position, len(new.blocks)):
        if unmatched[new.blocks[index]] > 0:
            unmatched[new.blocks[index]] -= 1
            tokens += new.tokens[index + 1] - new.tokens[index]
    last_message_start = len(old.blocks) - sum(len(message.blocks) for message in old.request.messages[-1:])
    removed = Usage(read=max(0, old.total - old.tokens[position] - tokens))
    return PrefixRewrite(previous, position, position >= last_message_start, tokens, 0.0, removed)
