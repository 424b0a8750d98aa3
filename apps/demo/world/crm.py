"""A CRM with twenty leads. Two of its records cannot be read the first time."""

import secrets
from urllib.parse import unquote

from apps.demo.loopback import Request, Response
from apps.demo.world import state

HOST = "crm.example"
TOKEN = secrets.token_urlsafe(16)

COMPANIES = {
    "Alder Freight": (420, "logistics"),
    "Basalt Labs": (35, "research"),
    "Copperline": (1850, "utilities"),
    "Dune & Daughters": (12, "retail"),
    "Elm Street Clinics": (640, "health"),
    "Fjord Marine A/S": (230, "shipping"),
    "Gable Homes": (88, "construction"),
    "Harrow Foods": (3100, "food"),
    "Inkwell Press": (27, "publishing"),
    "Juniper Air": (760, "travel"),
    "Kestrel Tools": (145, "manufacturing"),
    "Lantern Schools": (510, "education"),
    "Mühlbach Optik": (64, "manufacturing"),
    "Nettle Studio": (9, "design"),
    "Osprey Mutual": (980, "insurance"),
    "Pebble Hotels": (370, "travel"),
    "Quill Legal": (52, "law"),
    "Rowan Farms": (118, "food"),
    "Sable Security": (295, "software"),
    "Thistle Rail": (830, "logistics"),
}
LOCKED_AT_FIRST = ("Gable Homes", "Osprey Mutual")


def respond(request: Request) -> Response:
    if request.headers.get("Authorization") != f"Bearer {TOKEN}":
        return Response.json({"error": "The token is missing or wrong."}, 401)
    match [unquote(segment) for segment in request.path.strip("/").split("/")]:
        case ["leads"] if state.read().leads_withheld:
            return Response.json({"ok": False, "error": "This token's permission to list leads has expired."})
        case ["leads"]:
            return Response.json({"leads": [{"company": name} for name in COMPANIES]})
        case ["companies", name] if name in COMPANIES:
            return _company(name)
        case ["companies", name, "contacts"] if name in COMPANIES:
            domain = f"{name.split()[0].lower().replace('ü', 'ue')}.example"
            return Response.json({"contacts": [{"email": f"{desk}@{domain}"} for desk in ("director", "office")]})
    return Response.json({"error": "There is no such record."}, 404)


def _company(name: str) -> Response:
    if name in LOCKED_AT_FIRST and name not in state.read().unlocked_companies:
        with state.change() as world:
            world.unlocked_companies.append(name)
        return Response.json({"error": "The record is locked by an import."}, 503)
    employees, industry = COMPANIES[name]
    return Response.json({"company": name, "employees": employees, "industry": industry})
