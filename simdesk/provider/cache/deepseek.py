"""DeepSeek's cache, which matches only whole units: an input, its output, or a prefix that two inputs shared."""

from simdesk.provider.cache.scheme import ByPrefix
from simdesk.provider.cache.shelf import Shelf


class Units(ByPrefix):
    keeps_output = True

    def __init__(self) -> None:
        super().__init__()
        self._seen = Shelf()

    def match(self, keys: list[int], seconds: float, now: float) -> int:
        hit, common = (shelf.longest(keys, range(len(keys)), now) for shelf in (self.shelf, self._seen))
        self.shelf.keep([keys[hit], keys[common], keys[-1]], seconds, now)
        self._seen.keep(keys, seconds, now)
        return hit
