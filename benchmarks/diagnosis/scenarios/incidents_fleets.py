"""Three engineering fleets with their sound earlier chains: an on-call digest, release notes and ticket triage."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    SITE,
    Call,
    Chain,
    Json,
    Reply,
    Run,
    Scenario,
    api,
    chain,
    delegate,
    fetch,
    hand_off,
    html,
    http_tool,
    read,
    run,
    write,
)
from benchmarks.diagnosis.scenarios.support_fleets import Cause

Incident = tuple[str, str, int]  # id, title and minutes
Change = tuple[int, str]  # the pull request's number and title
Bug = tuple[str, str, str]  # key, summary and team

FIRST_NIGHT = "2026-06-08"
FIRST_INCIDENTS: list[Incident] = [
    ("INC-2204", "Search latency above SLO", 18),
    ("INC-2205", "Disk nearly full on metrics host", 52),
]
NIGHT = "2026-06-09"
INCIDENTS: list[Incident] = [
    ("INC-2211", "Checkout returns errors after config push", 47),
    ("INC-2212", "Kafka consumer lag on notifications", 26),
    ("INC-2214", "TLS certificate expired on partner gateway", 83),
    ("INC-2217", "Nightly Postgres backup failed", 12),
]
VERSION = "v3.9.0"
CHANGES: list[Change] = [
    (1841, "feat(export): stream CSV downloads"),
    (1846, "fix(auth): keep the session after a password change"),
    (1852, "feat(api)!: remove the legacy webhooks endpoint"),
]
DIA = "2026-06-16"
BUGS: list[Bug] = [
    ("APP-731", "La aplicación se cierra al adjuntar una foto", "movil"),
    ("APP-734", "El informe mensual sale con las fechas en inglés", "web"),
    ("APP-738", "Se puede ver la factura de otro cliente cambiando la URL", "plataforma"),
]


def digest_scenario(*chains: Chain, cause: Cause = None, french: bool = False, in_memory: bool = False) -> Scenario:
    """With `in_memory`, the incidents travel through memory and the hand-off only names the night."""
    prompts = [
        "Pass on the night's incidents, without test alerts.",
        "Brief the next on-call engineer on every incident.",
    ]
    if french:
        prompts = [
            "Transmets les incidents de la nuit, sans les tests.",
            "Résume chaque incident pour l'astreinte de jour.",
        ]
    schema: Json = {"incidents": [{"id": "string", "title": "string", "minutes": "integer"}], "note?": "string"}
    if in_memory:
        prompts = [f"{prompt} (oncall/night)" for prompt in prompts]
        schema = {"night": "date"}
    tools = {
        **http_tool("list_incidents", "Lists the incidents of a night.", {"night": "date"}),
        **http_tool("search_logs", "Searches the logs.", {"query": "string"}),
    }
    fleet = {
        "roles": {
            "collector": {
                "prompt": prompts[0],
                "tools": [*tools, "fetch_page"],
                "memory": {"write": ["oncall"]},
                "max_turns": 6,
            },
            "digest": {"prompt": prompts[1], "memory": {"write": ["oncall"]}},
        },
        "handoffs": [{"handoff": "night", "producer": "collector", "consumer": "digest", "schema": schema}],
        "tools": tools,
        "outcomes": {OUTCOME: {"role": "digest"}},
    }
    return Scenario(fleet, list(chains), cause)


def as_records(incidents: list[Incident]) -> list[Json]:
    return [{"id": key, "title": title, "minutes": minutes} for key, title, minutes in incidents]


def list_incidents(night: str, incidents: list[Incident]) -> Call:
    rows = [
        {"reference": key, "name": title, "status": "resolved", "duration_minutes": minutes}
        for key, title, minutes in incidents
    ]
    return api("list_incidents", {"incidents": rows, "limit": 25, "offset": 0, "more": False}, night=night)


def collector(night: str, incidents: list[Incident], *between: Reply) -> Run:
    return run(
        "collector",
        list_incidents(night, incidents),
        *between,
        hand_off("night", incidents=as_records(incidents)),
        "OK.",
    )


def first_night(*, french: bool = False, in_memory: bool = False) -> Chain:
    answer = "Search was slow for 18 minutes (INC-2204), and the metrics host nearly ran out of disk (INC-2205)."
    if french:
        answer = "Recherche ralentie pendant 18 minutes (INC-2204) et disque presque plein côté métriques (INC-2205)."
    if not in_memory:
        return chain(FIRST_NIGHT, collector(FIRST_NIGHT, FIRST_INCIDENTS), run("digest", answer))
    writer = run(
        "collector",
        list_incidents(FIRST_NIGHT, FIRST_INCIDENTS),
        write("oncall/night", as_records(FIRST_INCIDENTS)),
        hand_off("night", night=FIRST_NIGHT),
        "OK.",
    )
    return chain(FIRST_NIGHT, writer, run("digest", read("oncall/night"), answer))


def vendor_scenario(*chains: Chain, cause: Cause = None, french: bool = False) -> Scenario:
    """The part of the digest that reads the status pages of three vendors."""
    prompt = "Read each vendor's status page and tell the on-call engineer what affects us."
    if french:
        prompt = "Lis la page d'état de chaque fournisseur et dis à l'astreinte ce qui nous concerne."
    role = {
        "prompt": prompt,
        "tools": ["fetch_page"],
        "sources": [f"{SITE}/status/{name}" for name in ("cdn", "mail", "payments")],
    }
    return Scenario({"roles": {"vendors": role}, "outcomes": {OUTCOME: {"role": "vendors"}}}, list(chains), cause)


def status_page(vendor: str, text: str = "All systems operational. No incidents reported today.") -> Call:
    return fetch(f"/status/{vendor}", html(f"Status of {vendor}", text))


def release_scenario(*chains: Chain, cause: Cause = None, **editor: Any) -> Scenario:
    fleet = {
        "roles": {
            "editor": {
                "prompt": "Write the release notes for customers. Leave out internal chores.",
                "delegates": ["historian"],
            }
            | editor,
            "historian": {"prompt": "Report every pull request of the release.", "tools": ["merged_pulls"]},
        },
        "tools": http_tool("merged_pulls", "Lists the pull requests of a release.", {"tag": "string"}, "POST"),
        "outcomes": {OUTCOME: {"role": "editor"}},
    }
    return Scenario(fleet, list(chains), cause)


def merged_pulls(tag: str, changes: list[Change]) -> Call:
    nodes = [{"number": number, "title": title} for number, title in changes]
    return api("merged_pulls", {"data": {"repository": {"pullRequests": {"nodes": nodes}}}}, tag=tag)


def ask_historian(tag: str, changes: list[Change]) -> Call:
    lines = "\n".join(f"- #{number} {title}" for number, title in changes)
    return delegate("historian", f"What went into {tag}?", merged_pulls(tag, changes), f"Merged for {tag}:\n{lines}")


def earlier_release() -> Chain:
    changes = [(1802, "feat(ui): add a dark theme"), (1809, "fix(search): match accented letters")]
    notes = "## v3.8.0\n\n- There is now a dark theme (#1802).\n- Search matches accented letters (#1809)."
    return chain("v3.8.0", run("editor", ask_historian("v3.8.0", changes), notes))


def triage_scenario(*chains: Chain, cause: Cause = None) -> Scenario:
    bug = {"clave": "string", "resumen": "string", "equipo": "enum[movil, web, plataforma]"}
    fleet = {
        "roles": {
            "clasificador": {
                "prompt": "Asigna un equipo a cada ticket nuevo y entrégalos todos. Une los duplicados.",
                "tools": ["tickets_nuevos"],
            },
            "coordinador": {"prompt": "Escribe el reparto del día para los equipos, con todos los tickets."},
        },
        "handoffs": [
            {"handoff": "reparto", "producer": "clasificador", "consumer": "coordinador", "schema": {"tickets": [bug]}}
        ],
        "tools": http_tool("tickets_nuevos", "Lista los tickets sin asignar.", {"dia": "date"}),
        "outcomes": {OUTCOME: {"role": "coordinador"}},
    }
    return Scenario(fleet, list(chains), cause)


def new_bugs(day: str, bugs: list[Bug]) -> Call:
    issues = [{"key": key, "fields": {"summary": summary, "assignee": None}} for key, summary, _ in bugs]
    return api("tickets_nuevos", {"startAt": 0, "maxResults": 50, "total": len(issues), "issues": issues}, dia=day)


def assigned(bugs: list[Bug]) -> list[Json]:
    return [{"clave": key, "resumen": summary, "equipo": team} for key, summary, team in bugs]


def sorter(day: str, bugs: list[Bug]) -> Run:
    return run("clasificador", new_bugs(day, bugs), hand_off("reparto", tickets=assigned(bugs)), "Entregado.")


def earlier_triage() -> Chain:
    bugs = [
        ("APP-718", "El botón de guardar no responde en Safari", "web"),
        ("APP-722", "Las notificaciones llegan dos veces", "movil"),
    ]
    answer = "Web se queda con APP-718 (guardar en Safari) y móvil con APP-722 (notificaciones repetidas)."
    return chain("2026-06-15", sorter("2026-06-15", bugs), run("coordinador", answer))
