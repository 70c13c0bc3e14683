"""Prompt caches: Anthropic's, which works at markers, and OpenAI's, which works by itself."""

from simdesk.core.exchange import Usage
from simdesk.provider.prefixes import Prefixes

_LOOK_BACK = 20
_GRANULARITY = 128
_IDLE_SECONDS = 300


class Cache:
    def __init__(self) -> None:
        self._expiries: dict[int, float] = {}

    def use(self, prompt: Prefixes, now: float) -> Usage:
        return (self._marked if prompt.profile.cache == "marked" else self._automatic)(prompt, now)

    def _longest(self, prompt: Prefixes, lengths: range, now: float) -> int:
        return max((n for n in lengths if self._expiries.get(prompt.keys[n], now) > now), default=0)

    def _marked(self, prompt: Prefixes, now: float) -> Usage:
        ends = {marker.position + 1: marker.seconds for marker in prompt.request.markers}
        ends = {end: seconds for end, seconds in ends.items() if prompt.tokens[end] >= prompt.profile.cache_minimum}
        hit = max((self._longest(prompt, range(max(1, end - _LOOK_BACK), end + 1), now) for end in ends), default=0)
        self._expiries |= {prompt.keys[end]: now + seconds for end, seconds in ends.items()}
        read, cached = prompt.tokens[hit], prompt.tokens[max(ends, default=0)]
        return Usage(prompt.total - cached, read, cached - read)

    def _automatic(self, prompt: Prefixes, now: float) -> Usage:
        read = self.use_ideally(prompt, now) // _GRANULARITY * _GRANULARITY
        return Usage(prompt.total - read, read)

    def use_ideally(self, prompt: Prefixes, now: float) -> int:
        """The tokens read if every prefix is kept, as with a marker on every block."""
        read = prompt.tokens[self._longest(prompt, range(len(prompt.keys)), now)]
        self._expiries |= dict.fromkeys(prompt.keys, now + _IDLE_SECONDS)
        return read if read >= prompt.profile.cache_minimum else 0
