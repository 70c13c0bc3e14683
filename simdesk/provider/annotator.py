"""Fills in the fields of an `Exchange` that simdesk derives from its request and reply.

These are the dialect, the conversation, whether the request is a side call (`aside`), the asked actions, earlier calls
that the harness has altered in its history (`retold`), cache use and cost.
Live runs and imported logs both go through the `Annotator`, so the checks get the same fields from either.
"""

import copy
from collections.abc import Iterator

from msgspec.structs import replace

from simdesk.core.computer.actions import Scroll
from simdesk.core.llm.conversation import Call, Reply, Request, find_blocks
from simdesk.core.llm.exchange import Asked, Exchange
from simdesk.provider.apis.fields import Field, load_object
from simdesk.provider.billing import Billing, price_rewrite
from simdesk.provider.catalog import Catalog
from simdesk.provider.conversations import ConversationTracker
from simdesk.provider.dialects import DialectDetector
from simdesk.provider.dialects.code import CodeDialect
from simdesk.provider.dialects.dialect import Dialect, full_screenshots
from simdesk.provider.dialects.json_tools import JsonToolDialect
from simdesk.provider.prefixes import Prefixes
from simdesk.provider.roles import SideCallDetector
from simdesk.provider.tokens import size_seen_by_model


class _CallHistory:
    """Remembers the tool calls that the model made, to detect a harness that alters them in its history."""

    def __init__(self) -> None:
        self._asked: dict[str, Asked | None] = {}
        """The actions of each call, by call id. The value is None if several calls have had that id."""
        self._checked: set[Call] = set()
        """The calls that need no comparison: those exactly as the model made them, and those compared before."""

    def record(self, reply: Reply, asked: tuple[Asked, ...]) -> None:
        self._checked.update(block for block in reply.blocks if isinstance(block, Call))
        for call in asked:
            self._asked[call.call_id] = None if call.call_id in self._asked else call

    def altered_calls(self, request: Request, dialect: Dialect) -> Iterator[Asked]:
        """Yield the calls in the request's history that now decode to other actions than the model asked for.

        Each altered call is yielded once, for the first request that contains it.
        """
        for _, block in find_blocks(request.messages, Call):
            if block not in self._checked and (original := self._asked.get(block.id)):
                self._checked.add(block)
                yield from (call for call in dialect.decode(Reply((block,))) if call != original)


def _calls_to_confirm(reply: Reply) -> Iterator[str]:
    """Yield the ids of the calls that carry a safety check, which a person must confirm."""
    for call in (block for block in reply.blocks if isinstance(block, Call) and block.extra):
        extra = Field(load_object(call.extra))
        # The first field is OpenAI's, and the second is Gemini's.
        if extra["pending_safety_checks"].value or extra["safety_decision"]["decision"].value == "require_confirmation":
            yield call.id


class Annotator:
    """Annotates the exchanges of one run. It keeps state between them, so they must arrive in order."""

    def __init__(self, catalog: Catalog | None = None, dialects: DialectDetector | None = None) -> None:
        self.catalog, self._dialects = catalog or Catalog(), dialects or DialectDetector()
        self._billing = Billing()
        self._side_calls = SideCallDetector()
        self._conversations = ConversationTracker()
        self._call_history = _CallHistory()
        self._has_tools = False

    def dialect_for(self, request: Request) -> Dialect | None:
        """Return the request's dialect, or None if it has none.

        Once a harness has declared tools, a code dialect is ignored unless the user forces it. Such a harness runs
        no programs, even if a side call's copy of its prompt mentions them.
        """
        self._has_tools |= bool(request.tools)
        dialect = self._dialects(request)
        return None if isinstance(dialect, CodeDialect) and self._has_tools and not self._dialects.forced else dialect

    def annotate_request(self, exchange: Exchange, account: str = "", edited: Request | None = None) -> Exchange:
        """Annotate a request that the provider accepted, and update the caches and conversations.

        `account` is the API key, which selects the cache. `edited` is the request as the model got it, if the
        provider's context edits changed it.
        """
        request = exchange.request
        model_spec, dialect = self.catalog[request.model], self.dialect_for(request)
        sent = Prefixes(request, model_spec, account)
        is_side_call = self._side_calls.classify(request, dialect)
        conversation, rewrite = self._conversations.assign(sent, exchange.number, is_side_call)
        sizes = (
            size_seen_by_model(image.size, model_spec)
            for image in full_screenshots(request, dialect)
            if min(image.size) > 0  # An image whose size is unknown, such as a link, is 0 by 0.
        )
        newest_size = next(sizes, None)
        exchange = replace(
            exchange,
            conversation=conversation,
            aside=is_side_call,
            dialect=dialect.name if dialect else "",
            # The extent of the model's coordinates: a fixed grid, else the newest screenshot, else the declared
            # display.
            space=(dialect.grid or newest_size or dialect.display) if dialect else newest_size,
            display=dialect.display if dialect else None,
            retold=tuple(self._call_history.altered_calls(request, dialect)) if dialect and not is_side_call else (),
        )
        billed = Prefixes(edited, model_spec, account) if edited and edited is not request else sent
        exchange = self._billing.bill_prompt(exchange, billed)
        return replace(exchange, rewrite=price_rewrite(rewrite, exchange.usage, sent) if rewrite else None)

    def annotate_error(self, exchange: Exchange) -> Exchange:
        """Annotate a request that got an error. This only marks side calls, for the checks, and stores nothing."""
        request = exchange.request
        # `classify` remembers each request, so it is called on a copy.
        return replace(exchange, aside=copy.deepcopy(self._side_calls).classify(request, self.dialect_for(request)))

    def annotate_reply(self, exchange: Exchange, reply: Reply) -> Exchange:
        """Add the reply to the exchange, with its decoded actions and its cost."""
        dialect = self.dialect_for(exchange.request)
        asked = dialect.decode(reply) if dialect else ()
        self._call_history.record(reply, asked)
        exchange = replace(exchange, reply=reply, asked=asked, to_confirm=tuple(_calls_to_confirm(reply)))
        if isinstance(dialect, JsonToolDialect) and Scroll in map(type, exchange.actions):
            exchange = replace(exchange, has_scroll_unit=dialect.has_scroll_unit)
        return self._billing.bill_reply(exchange, reply, self.catalog[exchange.request.model])
