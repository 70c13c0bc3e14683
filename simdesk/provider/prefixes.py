"""Represents a request as the sequence of its prefixes, and stores prefixes with an expiry.

A prompt cache matches nothing but prefixes, so the simulated caches and the billing are built on these two classes.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from simdesk.core.llm.conversation import Block, Request, Result, Role, Thinking
from simdesk.provider.catalog import ModelSpec
from simdesk.provider.tokens import block_tokens

RoleBlock = tuple[Role, Block]


class Prefixes:
    """A request's blocks in the order in which they are cached, with the token count of every prefix.

    A prefix is identified by its end: `tokens[n]` counts the first `n` blocks. `account` is the API key.
    """

    def __init__(self, request: Request, model_spec: ModelSpec, account: str) -> None:
        self.request, self.model_spec, self.account = request, model_spec, account
        self.blocks = [(message.role, block) for message in request.sections() for block in message.blocks]
        self.visible = _without_old_thinking(self.blocks) if model_spec.strips_thinking else [*self.blocks]
        """The same list as `blocks`, with None in place of each block that the vendor withholds from the model."""
        counts = (block_tokens(entry[1], model_spec) if entry else 0 for entry in self.visible)
        self.tokens = list(accumulate(counts, initial=0))

    @property
    def total(self) -> int:
        return self.tokens[-1]

    def option(self, path: str) -> object:
        """Return the request's option at a dotted path, or None if it is absent or "auto"."""
        value: object = self.request.options
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return None if value in ("auto", {"type": "auto"}) else value


def _without_old_thinking(blocks: list[RoleBlock]) -> list[RoleBlock | None]:
    """Replace with None each thinking block that precedes the user's last message. Tool results do not count."""
    user_positions = (
        index for index, (role, block) in enumerate(blocks) if role == "user" and not isinstance(block, Result)
    )
    turn_start = max(user_positions, default=0)
    return [*(None if isinstance(entry[1], Thinking) else entry for entry in blocks[:turn_start]), *blocks[turn_start:]]


_CAPACITY = 100_000
_FIRST_SWEEP = 256
"""The number of entries above which a store first removes the expired ones."""


class PrefixStore:
    """A set of prefix keys that expire. When it is over capacity, a sweep evicts the least recently used."""

    def __init__(self, capacity: int = _CAPACITY) -> None:
        self._capacity, self._sweep_at = capacity, _FIRST_SWEEP
        self._entries: dict[int, tuple[float, float]] = {}
        """The expiry time and the lifetime of each key, with the least recently used key first."""

    def __len__(self) -> int:
        return len(self._entries)

    def longest_stored(self, keys: Sequence[int], ends: Sequence[int], now: float) -> int:
        """Return the last of `ends` whose key, `keys[end]`, is stored and has not expired, or 0 if there is none."""
        # A missing key counts as one that expires just now.
        return next((end for end in reversed(ends) if self._entries.get(keys[end], (now, 0))[0] > now), 0)

    def store(self, keys: Iterable[int], seconds: float, now: float) -> None:
        """Store or refresh the keys for `seconds`. A live entry that has a longer lifetime is renewed for that long."""
        for key in keys:
            expiry, lifetime = self._entries.pop(key, (now, 0))
            if expiry <= now or lifetime < seconds:
                lifetime = seconds
            self._entries[key] = now + lifetime, lifetime
        # Sweeping only after the store has doubled in size keeps the amortised cost of an entry constant.
        if len(self) > self._sweep_at:
            live = [(key, entry) for key, entry in self._entries.items() if entry[0] > now]
            self._entries = dict(live[-self._capacity :])
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self))
