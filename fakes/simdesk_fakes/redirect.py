"""Sends a request for a model to simdesk, whichever host the harness has written into its source."""

from __future__ import annotations

import os
import re

from simdesk_fakes.on_import import on_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MODEL_ROUTE = re.compile(
    r"https?://[^/]+(?=(/[^?]*)?(/v1/(messages|responses)(/count_tokens|/compact)?|/chat/completions"
    r"|:generateContent|:streamGenerateContent)(\?|$))"
)


def redirected(url: object) -> str:
    return _MODEL_ROUTE.sub(os.environ.get("SIMDESK_URL", r"\g<0>"), str(url), count=1)


def install() -> None:
    on_import("httpx", _in_httpx)
    on_import("httpx2", _in_httpx)
    on_import("requests", _in_requests)
    on_import("urllib.request", _in_urllib)


def _in_httpx(httpx: Any) -> None:
    build = httpx.Request.__init__

    def __init__(self: Any, method: Any, url: Any, **more: Any) -> None:
        build(self, method, httpx.URL(redirected(url)), **more)

    httpx.Request.__init__ = __init__


def _in_requests(requests: Any) -> None:
    prepare = requests.PreparedRequest.prepare_url
    requests.PreparedRequest.prepare_url = lambda self, url, params: prepare(self, redirected(url), params)


def _in_urllib(request: Any) -> None:
    build = request.Request.__init__
    request.Request.__init__ = lambda self, url, *more, **named: build(self, redirected(url), *more, **named)
