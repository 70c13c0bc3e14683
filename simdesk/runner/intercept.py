"""Sends the HTTP requests of an in-process harness to simdesk, so that none reaches a vendor.

Requests from httpx, which the vendors' SDKs use, are answered here without the cost of a socket.
"""

import contextlib
import importlib
import importlib.util
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

import httpx
from respx.mocks import HTTPCoreMocker
from respx.models import PassThrough, Route

from simdesk.core.llm.http import HttpRequest, HttpResponse

# respx knows only `httpcore`, while today's SDKs go through its fork, `httpcore2`.
_HTTPCORE_PACKAGES = [name for name in ("httpcore", "httpcore2") if importlib.util.find_spec(name)]


class Unserved(BaseException):
    """Raised for a request that simdesk does not serve.

    It is not an `Exception`, because an SDK would treat that as a connection error and retry.
    """


class _TruncatedBody:
    """A response body that yields its first part and then fails, like one whose connection was cut."""

    def __init__(self, part: bytes, error: Exception) -> None:
        self._part, self._error = part, error

    def __iter__(self) -> Iterator[bytes]:
        yield self._part
        raise self._error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._part
        raise self._error


class _HttpCoreMocker(HTTPCoreMocker):
    """A respx mocker that patches both `httpcore` and `httpcore2`, and injects connection faults."""

    name = "simdesk"
    targets: ClassVar[list[str]] = [
        core + target.removeprefix("httpcore") for core in _HTTPCORE_PACKAGES for target in HTTPCoreMocker.targets
    ]

    @classmethod
    @cache
    def mock(cls, spec: Any) -> Any:
        """Returns the replacement for one method of a target. It is built once, and not for every episode."""
        return super().mock(spec)  # type: ignore[no-untyped-call]

    @classmethod
    def from_sync_httpx_response(cls, httpx_response: HttpResponse, target: object, **kwargs: Any) -> Any:
        # Despite its name, the argument is whatever the router has returned.
        response = httpx_response
        # An httpx client translates only the errors of the package that it uses, `httpcore` or `httpcore2`.
        core = importlib.import_module(type(target).__module__.partition(".")[0])
        if response.connection_failure == "timeout":
            raise core.ReadTimeout("The read operation timed out")
        closed_error = core.RemoteProtocolError("The server closed the connection before its response was complete")
        if response.connection_failure == "dropped":
            raise closed_error
        headers = {"content-type": response.content_type, **response.headers}
        if response.body:
            headers["content-length"] = str(len(response.body))
        content = _TruncatedBody(response.body, closed_error) if response.connection_failure else response.body
        return core.Response(response.status, headers=headers, content=content)


@dataclass(eq=False)
class _SingleRoute:
    """Takes the place of respx's router, which would match patterns and keep every request, images and all."""

    answer: Callable[[HttpRequest], HttpResponse]
    should_pass_through: Callable[[httpx.Request], bool]
    failures: list[Exception] = field(default_factory=list)

    def handler(self, request: httpx.Request) -> HttpResponse:
        if self.should_pass_through(request):
            raise PassThrough("the request is for another server", request=request, origin=Route())
        target = request.url.raw_path.decode()
        try:
            response = self.answer(HttpRequest(request.method, target, dict(request.headers.items()), request.content))
        except Exception as error:
            # An SDK would report the exception as a connection error, which would hide a bug in simdesk.
            self.failures.append(error)
            raise Unserved("simdesk has failed") from error
        if response.is_unknown_route:
            raise Unserved(f"simdesk does not serve {request.method} {request.url.copy_with(query=None)}")
        return response

    async def async_handler(self, request: httpx.Request) -> HttpResponse:
        return self.handler(request)


@contextlib.contextmanager
def intercepting_httpx(
    handler: Callable[[HttpRequest], HttpResponse],
    should_pass_through: Callable[[httpx.Request], bool] = lambda request: False,
) -> Iterator[None]:
    """Answers httpx requests with `handler`, except those for which `should_pass_through` returns True.

    If `handler` raises an exception, the harness gets `Unserved`, and the exception is raised when the block ends.
    """
    route: Any = _SingleRoute(handler, should_pass_through)
    _HttpCoreMocker.register(route)
    try:
        _HttpCoreMocker.start()
        yield
    finally:
        _HttpCoreMocker.unregister(route)
        _HttpCoreMocker.stop()
    if route.failures:
        raise route.failures[0]
