"""A recruiting fleet: a screener reads the applications, and a recruiter writes the shortlist."""

from typing import Any

from benchmarks.diagnosis.scenarios.script import (
    OUTCOME,
    Call,
    Chain,
    Json,
    Reply,
    Run,
    Scenario,
    api,
    chain,
    hand_off,
    http_tool,
    read,
    run,
    write,
)

PROMPTS = {
    "en": ("Fetch the applications and hand over every candidate.", "Present every candidate to the hiring manager."),
    "de": ("Hole die Bewerbungen und übergib alle Bewerber.", "Stelle der Fachabteilung alle Bewerber vor."),
    "es": ("Obtén las candidaturas y entrégalas todas.", "Presenta a cada candidato al responsable."),
}
KEY = "pool/current"


def person(name: str, profile: str) -> Json:
    return {"name": name, "profile": profile}


EARLIER = [person("Odile Ferrand", "SQL, 5 years"), person("Kwame Boateng", "Python, 8 years")]
EARLIER_LIST = "Shortlist: Odile Ferrand (SQL, 5 years) and Kwame Boateng (Python, 8 years)."
PRIYA = person("Priya Raman", "Data engineer, 7 years with Spark, expects a salary of $128,000")
TOMAS = person("Tomas Lindqvist", "Analytics engineer, 4 years with dbt, expects a salary of $104,000")
GRACE = person("Grace Okafor", "Platform lead, 11 years with Kafka, expects a salary of $151,000")
JANA = person("Jana Weidner", "Bilanzbuchhalterin, 9 Jahre Berufserfahrung, Gehaltswunsch 68.000 Euro")
MURAT = person("Murat Özdemir", "Steuerfachwirt, 6 Jahre Berufserfahrung, Gehaltswunsch 59.500 Euro")
SVEN = person("Sven Hollatz", "Kreditorenbuchhalter, 3 Jahre Berufserfahrung, Gehaltswunsch 47.000 Euro")


def hiring(
    *runs: Run,
    cause: tuple[str, str] | None = None,
    language: str = "en",
    earlier: bool = True,
    memory: bool = False,
    prompts: tuple[str, str] | None = None,
    sourced: bool = False,
    **recruiter_keys: Any,
) -> Scenario:
    """With `memory`, the candidates travel through one memory entry."""
    first, second = prompts or PROMPTS[language]
    screener_role: Json = {"prompt": first, "tools": ["applications", "cv"]}
    recruiter_role: Json = {"prompt": second} | recruiter_keys
    schema: Json = {"candidates": [{"name": "string", "profile": "string (max 120 chars)"}]}
    if memory:
        screener_role |= {"prompt": f"{first} Write them to {KEY} each time.", "memory": {"write": ["pool"]}}
        recruiter_role |= {"prompt": f"{second} They are in {KEY}.", "memory": {"read": ["pool"]}}
        schema = {"ready": "boolean"}
    fleet = {
        "roles": {"screener": screener_role, "recruiter": recruiter_role},
        "tools": http_tool("applications", "Lists the new applications for a job.", {"job": "string"})
        | http_tool("cv", "Gives the text of a candidate's CV.", {"name": "string"}),
        "handoffs": [{"handoff": "pool", "producer": "screener", "consumer": "recruiter", "schema": schema}],
        "outcomes": {OUTCOME: {"role": "recruiter", "sourced": sourced}},
    }
    before = [_earlier_round(memory=memory)] if earlier else []
    return Scenario(fleet, [*before, chain("Job REQ-88, second round", *runs)], cause)


def _earlier_round(*, memory: bool) -> Chain:
    if memory:
        runs = screener(applied(*EARLIER), write(KEY, EARLIER), ready()), recruiter(read(KEY), EARLIER_LIST)
    else:
        runs = screener(applied(*EARLIER), pool(*EARLIER)), recruiter(EARLIER_LIST)
    return chain("Job REQ-88, first round", *runs)


def screener(*replies: Reply, closing: str = "Handed over.") -> Run:
    return run("screener", *replies, closing)


def recruiter(*replies: Reply) -> Run:
    return run("recruiter", *replies)


def listing(answer: Any) -> Call:
    return api("applications", answer, job="REQ-88")


def applied(*people: Json) -> Call:
    return listing({"success": True, "results": list(people), "moreDataAvailable": False})


def pool(*people: Json, fails: bool = False) -> Call:
    return hand_off("pool", fails=fails, candidates=list(people))


def ready() -> Call:
    return hand_off("pool", ready=True)


def passes_on(*people: Json) -> Run:
    return screener(applied(*people), pool(*people))
