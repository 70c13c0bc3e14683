"""Sends the SDKs' requests to a handler in this process, so that none reaches a socket."""

import contextlib
import importlib.util
from collections.abc import Callable, Iterator
from typing import ClassVar

import httpx
import respx
from respx.mocks import HTTPCoreMocker

from simdesk.core.http import HttpRequest, HttpResponse

# respx knows only `httpcore`, while today's SDKs go through its fork, `httpcore2`.
_CORES = [name for name in ("httpcore", "httpcore2") if importlib.util.find_spec(name)]


class _BothCores(HTTPCoreMocker):
    name = "simdesk"
    targets: ClassVar[list[str]] = [
        core + target.removeprefix("httpcore") for core in _CORES for target in HTTPCoreMocker.targets
    ]


@contextlib.contextmanager
def intercepting(handler: Callable[[HttpRequest], HttpResponse]) -> Iterator[None]:
    def answer(request: httpx.Request) -> httpx.Response:
        # respx would keep every request, images and all, for assertions that nobody makes.
        router.reset()
        target = request.url.raw_path.decode()
        response = handler(HttpRequest(request.method, target, dict(request.headers), request.content))
        headers = {"content-type": response.content_type, **response.headers}
        return httpx.Response(response.status, headers=headers, content=response.body)

    with respx.mock(using=_BothCores.name, assert_all_called=False) as router:
        router.route().mock(side_effect=answer)
        yield
