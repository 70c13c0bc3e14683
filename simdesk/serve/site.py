"""Everything that a harness can reach of one world."""

from simdesk.core.http import HttpRequest, HttpResponse
from simdesk.serve import mcp, osworld
from simdesk.serve.guest import Guest
from simdesk.serve.routes import desktop_route, guarded
from simdesk.world.pixels import InPixels
from simdesk.world.world import World


class Site:
    def __init__(self, world: World) -> None:
        self.world, self._guest = world, Guest(world)

    def __call__(self, call: HttpRequest) -> HttpResponse:
        return desktop_route(self.world, call) or guarded(lambda: self._other(call))

    def _other(self, call: HttpRequest) -> HttpResponse:
        if call.path.rstrip("/") == "/mcp":
            return mcp.answer(InPixels(self.world.computer), call)
        if handler := osworld.ROUTES.get((call.method, call.path)):
            return handler(self._guest, call)
        return self.world.answer(call)

    def close(self) -> None:
        self._guest.close()
