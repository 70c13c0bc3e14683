"""vLLM's cache: whole blocks of tokens, kept until there is no more room."""

from math import inf

from simdesk.provider.cache.scheme import ByPrefix
from simdesk.provider.prefixes import Prefixes


class Blocks(ByPrefix):
    keeps_output = True
    settings = ("cache_salt",)

    def seconds(self, prompt: Prefixes) -> float:
        return inf
