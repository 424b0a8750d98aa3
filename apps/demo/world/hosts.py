"""Which part of the world answers under which name."""

from collections.abc import Callable

from apps.demo.loopback import Request, Response
from apps.demo.world import billing, competitors, crm, library

HOSTS: dict[str, Callable[[Request], Response]] = {
    **dict.fromkeys(competitors.SITES, competitors.respond),
    billing.HOST: billing.respond,
    crm.HOST: crm.respond,
    library.HOST: library.respond,
}


def respond(request: Request) -> Response:
    if request.host not in HOSTS:
        return Response.json({"error": "There is no such host."}, 404)
    return HOSTS[request.host](request)
