"""Telling screenshots from the close-ups that answer a zoom."""

from collections.abc import Iterator

from simdesk.core.actions import Screenshot
from simdesk.core.conversation import Image, Reply, Request, images
from simdesk.core.exchange import Asked
from simdesk.wire.dialects.dialect import Dialect


def is_zoom(asked: tuple[Asked, ...]) -> bool:
    return bool(asked) and isinstance(last := asked[-1].actions[-1], Screenshot) and last.region is not None


def whole_screens(request: Request, dialect: Dialect | None) -> Iterator[Image]:
    """The images that answer no zoom, the newest first."""
    shown: list[Image] = []
    for message in reversed(request.messages):
        if message.role != "assistant":
            shown += reversed(images([message]))
        elif shown:
            yield from () if dialect and is_zoom(dialect.read(Reply(message.blocks))) else shown
            shown = []
    yield from shown
