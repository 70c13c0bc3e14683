"""The desktop's routes. Every other path is the provider's."""

from collections.abc import Callable

import msgspec

from simdesk.core import keys
from simdesk.core.actions import Input, Wait
from simdesk.core.driver import APPLIED
from simdesk.core.http import HttpRequest, HttpResponse
from simdesk.world.world import EpisodeOver, World


class _Batch(msgspec.Struct, forbid_unknown_fields=True):
    actions: list[Input | Wait]


class _Complaint(msgspec.Struct):
    reason: str


def route(world: World, call: HttpRequest) -> HttpResponse:
    try:
        if handler := _ROUTES.get((call.method, call.path)):
            return handler(world, call.body)
        return world.answer(call)
    except msgspec.DecodeError as error:
        return _json({"error": str(error)}, 400)
    except EpisodeOver:
        return _json({"error": {"message": "simdesk has ended this run"}}, 410)


def _json(value: object, status: int = 200) -> HttpResponse:
    return HttpResponse(status, msgspec.json.encode(value))


def _act(world: World, body: bytes) -> HttpResponse:
    receipts = []
    for action in msgspec.json.decode(body, type=_Batch).actions:
        if isinstance(action, Wait):
            world.wait(action.seconds)
            receipts.append(APPLIED)
        else:
            spelled = {
                field: keys.chord(getattr(action, field)) for field in ("keys", "holding") if hasattr(action, field)
            }
            receipts.append(world.act(msgspec.structs.replace(action, **spelled)))
    return _json({"receipts": receipts})


def _unsupported(world: World, body: bytes) -> HttpResponse:
    world.cannot(msgspec.json.decode(body, type=_Complaint).reason)
    return _json({})


_ROUTES: dict[tuple[str, str], Callable[[World, bytes], HttpResponse]] = {
    ("POST", "/desktop/act"): _act,
    ("POST", "/desktop/unsupported"): _unsupported,
    ("GET", "/desktop/screenshot"): lambda world, _: HttpResponse(200, world.screenshot(), "image/png"),
    ("GET", "/desktop/tree"): lambda world, _: _json({"nodes": world.tree()}),
    ("GET", "/desktop/geometry"): lambda world, _: _json({"area": world.area, "pointer": world.pointer}),
}
