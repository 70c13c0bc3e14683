"""Reconstructs each request as the model received it, which can differ from the request in the trace.

The vendor may have cleared or compacted part of the context, and a request rebuilt from a log lacks the earlier
history. History that the vendor stores for a harness needs no work here, because a trace's requests already include it.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from simdesk.core.llm.conversation import Message, Reply, Request
from simdesk.core.llm.exchange import Exchange
from simdesk.core.trace.events import Trace
from simdesk.core.trace.history import histories
from simdesk.provider.annotator import Annotator
from simdesk.provider.apis.api import is_compaction
from simdesk.provider.apis.fields import Malformed
from simdesk.provider.catalog import Catalog
from simdesk.provider.endpoint import Endpoint

_EDIT_OPTIONS = {"context_management", "truncation"}
"""The request options with which a harness asks the vendor to edit the context."""


def exchanges_as_received(trace: Trace, numbers: Container[int]) -> Iterator[Exchange]:
    """Yields the answered exchanges with these request numbers, each with the request that the model saw."""
    endpoint = Endpoint(trace.images, Annotator(Catalog(trace.case.settings.models)))
    has_compaction = _has_compaction(trace)
    for exchange in _with_full_histories(trace.exchanges):
        if not exchange.reply or exchange.number not in numbers:
            continue
        # A simulation records every edit in `edits`, but a log's may be incomplete.
        may_have_unlisted_edits = trace.is_log and not _EDIT_OPTIONS.isdisjoint(exchange.request.options)
        # Applying the edits reads the request's whole history, so it is skipped where there can be none.
        if has_compaction or exchange.edits or may_have_unlisted_edits:
            exchange = replace(exchange, request=_after_context_edits(exchange, exchange.reply, endpoint))
        yield exchange


def _has_compaction(trace: Trace) -> bool:
    """Whether any request or reply has a summary that the vendor wrote."""
    sent = (block for history in histories(trace) for message in history.new_messages for block in message.blocks)
    received = (block for exchange in trace.exchanges if exchange.reply for block in exchange.reply.blocks)
    return any(map(is_compaction, chain(sent, received)))


def _with_full_histories(exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
    """Adds the earlier history to each request that simdesk rebuilt from a log that kept only replies and results.

    In the trace, such a request holds only the task, the previous reply and the newest message.
    """
    history: tuple[Message, ...] = ()
    for exchange in exchanges:
        request, reply = exchange.request, exchange.reply
        if reply and "rebuilt" in request.options:
            exchange = replace(exchange, request=replace(request, messages=(*history, request.messages[-1])))
            full_history = (*exchange.request.messages, Message("assistant", reply.blocks))
            # `aside` marks a side call, which writes a summary. The summary arrives with the next message, and replaces
            # everything but the task.
            history = request.messages[:1] if exchange.aside else full_history
        yield exchange


def _after_context_edits(exchange: Exchange, reply: Reply, endpoint: Endpoint) -> Request:
    """Returns the request after the clearing or compaction that the harness asked the vendor for."""
    request = exchange.request
    if summary := tuple(filter(is_compaction, reply.blocks)):
        # The vendor compacted the history before it replied, so the model saw only the summary.
        return replace(request, messages=(Message("assistant", summary),))
    # A real vendor may have accepted a setting that simdesk cannot parse.
    with suppress(Malformed):
        return endpoint.edited_request(exchange)
    return request
