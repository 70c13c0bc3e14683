"""Defines what a request validation rule yields, and how it names a message of the request."""

from collections.abc import Iterator
from typing import NamedTuple

from simdesk.core.llm.conversation import Request
from simdesk.core.llm.exchange import ApiError
from simdesk.provider.apis import APIS


class UnconfirmedRule(NamedTuple):
    """A violation of a rule that no vendor's documentation or recorded traffic confirms. It only causes a warning."""

    rule: str
    message: str


Violations = Iterator[ApiError | UnconfirmedRule]


def message_path(request: Request, index: int) -> str:
    """Return the path of a message in the request's body, such as `messages.3`, for an error message."""
    return f"{APIS[request.api].MESSAGES_KEY}.{index}"
