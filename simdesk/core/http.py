"""An HTTP call and its answer, apart from whichever transport carried them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class HttpRequest:
    method: str
    target: str
    """The path and query."""
    headers: Mapping[str, str]
    """With lower-case names."""
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)
    breakage: Literal["cut", "dropped", "timeout"] | None = None
    """The connection fails: after `body`, which is only a part, or before anything is sent."""
    unserved: bool = False
    """No route matched."""
