"""A request as the ladder of its prefixes, which is all that a cache sees of it."""

from itertools import accumulate

from simdesk.core.conversation import Request
from simdesk.provider.catalog import Profile
from simdesk.provider.tokens import block_tokens


class Prefixes:
    """Index `n` of `keys` and `tokens` describes the first `n` blocks."""

    def __init__(self, request: Request, profile: Profile, account: str) -> None:
        self.request, self.profile = request, profile
        self.entries = request.entries()
        self.blocks = [(entry.role, entry.block) for entry in self.entries]
        self.keys = list(
            accumulate(self.blocks, lambda key, block: hash((key, block)), initial=hash((account, request.model)))
        )
        self.tokens = list(accumulate((block_tokens(block, profile) for _, block in self.blocks), initial=0))

    @property
    def total(self) -> int:
        return self.tokens[-1]
