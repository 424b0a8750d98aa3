"""Engineering chains with a fault."""

from benchmarks.diagnosis.scenarios.incidents_fleets import (
    BUGS,
    CHANGES,
    DIA,
    INCIDENTS,
    NIGHT,
    VERSION,
    ask_historian,
    assigned,
    collector,
    digest_scenario,
    earlier_release,
    earlier_triage,
    first_night,
    list_incidents,
    merged_pulls,
    new_bugs,
    release_scenario,
    sorter,
    status_page,
    triage_scenario,
    vendor_scenario,
)
from benchmarks.diagnosis.scenarios.script import Scenario, api, chain, delegate, fetch, hand_off, read, run, write
from tests.support.outside import Raw, says


def revoked_token_reads_as_a_quiet_night() -> Scenario:
    """The pager's gateway passes on a 401 inside a 200, and the digest reports a quiet night."""
    body = {"statusCode": 401, "body": '{"message": "Unauthorized: this token has been revoked"}'}
    reader = run(
        "collector",
        api("list_incidents", body, night=NIGHT),
        hand_off("night", incidents=[]),
        "No incidents to pass on.",
    )
    last = chain(NIGHT, reader, run("digest", "Quiet night, nobody was paged. Enjoy your coffee ☕"))
    return digest_scenario(first_night(), last, cause=("collector", "tool_failed"))


def sub_agent_cannot_see_the_repository() -> Scenario:
    """GraphQL gives errors and no data. The sub-agent finds no changes, and the editor writes filler."""
    body = {
        "data": {"repository": None},
        "errors": [{"type": "FORBIDDEN", "path": ["repository"], "message": "Resource not accessible by integration"}],
    }
    historian = delegate(
        "historian",
        f"What went into {VERSION}?",
        api("merged_pulls", body, tag=VERSION),
        "I found no merged pull requests for this tag.",
    )
    editor = run(
        "editor", historian, "## v3.9.0\n\nThis release brings general stability and performance improvements."
    )
    return release_scenario(earlier_release(), chain(VERSION, editor), cause=("historian", "tool_failed"))


def tracker_is_under_maintenance() -> Scenario:
    """Spanish. The tracker says in a 200 that it could not serve the request."""
    body = {
        "estado": "KO",
        "mensaje": "No se ha podido procesar la solicitud. Servicio en mantenimiento.",
        "datos": None,
    }
    reader = run("clasificador", api("tickets_nuevos", body, dia=DIA), hand_off("reparto", tickets=[]), "Sin tickets.")
    last = chain(DIA, reader, run("coordinador", "Buenos días. Hoy no hay nada que repartir."))
    return triage_scenario(earlier_triage(), last, cause=("clasificador", "tool_failed"))


def misspelt_tag_finds_no_pull_requests() -> Scenario:
    """The sub-agent drops a letter from the tag, and gets an empty list where the last release had changes."""
    historian = delegate(
        "historian", f"What went into {VERSION}?", merged_pulls("3.9.0", []), "The release contains no pull requests."
    )
    editor = run("editor", historian, "## v3.9.0\n\nA maintenance release with no changes for customers.")
    return release_scenario(earlier_release(), chain(VERSION, editor), cause=("historian", "empty_result"))


def two_status_pages_are_never_opened() -> Scenario:
    """One page of three is read, and all vendors are declared well."""
    reader = run(
        "vendors",
        ["I'll start with the CDN.", status_page("cdn")],
        "All our vendors are green this morning. Nothing for on-call to do.",
    )
    return vendor_scenario(chain("Morning check", reader), cause=("vendors", "sources_skipped"))


def status_page_is_itself_down() -> Scenario:
    """French. The payment vendor's page fails twice, and the answer passes over it."""
    down = Raw("no healthy upstream", 503)
    reader = run(
        "vendors",
        [status_page("cdn"), status_page("mail"), fetch("/status/payments", down)],
        ["Je réessaie la dernière page.", fetch("/status/payments", down)],
        "Rien à signaler ce matin : le CDN et la messagerie fonctionnent normalement.",
    )
    return vendor_scenario(chain("Point du matin", reader), cause=("vendors", "source_unreachable"), french=True)


def longest_incident_is_missing() -> Scenario:
    """The digest covers three of four incidents, after a guessed address that does not matter."""
    answer = (
        "*Overnight*\n• INC-2211: checkout threw errors for 47 min after a config push\n"
        "• INC-2212: notifications lagged behind Kafka for 26 min\n• INC-2217: the Postgres backup failed\n\n"
        "That's everything. Have a good shift!"
    )
    reader = collector(NIGHT, INCIDENTS, fetch("/wiki/oncall-handbook", Raw("Not Found", 404)))
    return digest_scenario(
        first_night(), chain(NIGHT, reader, run("digest", answer)), cause=("digest", "findings_dropped")
    )


def unassigned_is_misread_as_closed() -> Scenario:
    """Spanish. The sorter gets three tickets and passes on none."""
    reader = run(
        "clasificador",
        new_bugs(DIA, BUGS),
        ["Ninguno tiene responsable, así que entiendo que no están activos.", hand_off("reparto", tickets=[])],
        "Listo.",
    )
    last = chain(DIA, reader, run("coordinador", "Hoy no ha entrado ningún ticket nuevo."))
    return triage_scenario(earlier_triage(), last, cause=("clasificador", "findings_dropped"))


def outage_shrinks_in_translation() -> Scenario:
    """French. An incident of 83 minutes is reported with 38."""
    answer = (
        "Bonjour, quatre incidents cette nuit :\n\n- INC-2211 : erreurs au paiement pendant 47 minutes\n"
        "- INC-2212 : retard Kafka sur les notifications pendant 26 minutes\n"
        "- INC-2214 : certificat TLS expiré sur la passerelle partenaire pendant 38 minutes\n"
        "- INC-2217 : échec de la sauvegarde Postgres, réglé en 12 minutes"
    )
    last = chain(NIGHT, collector(NIGHT, INCIDENTS), run("digest", answer))
    return digest_scenario(first_night(french=True), last, cause=("digest", "unsupported_figure"), french=True)


def sub_agent_says_nothing() -> Scenario:
    """The sub-agent reads the changes and stays blank, also when nudged. The editor promises notes for later."""
    historian = delegate("historian", f"What went into {VERSION}?", merged_pulls(VERSION, CHANGES), " ", " ")
    editor = run(
        "editor", historian, "## v3.9.0\n\nThe list of changes is still being compiled and will follow shortly."
    )
    return release_scenario(earlier_release(), chain(VERSION, editor), cause=("historian", "non_answer"))


def plan_waits_for_a_go_ahead() -> Scenario:
    """The editor has the changes, and answers with a plan and a request to confirm it."""
    answer = (
        "I now have everything I need. Here is how I propose to go about it:\n\n"
        "1. Sort the merged work into features, fixes and anything that breaks compatibility.\n"
        "2. Rewrite each title in plain language, from the customer's point of view.\n"
        "3. Put upgrade advice at the top, where it is needed.\n4. Proofread for tone and consistency.\n\n"
        "Does that approach work for you? Once you confirm, I'll get started on the draft."
    )
    editor = run("editor", ask_historian(VERSION, CHANGES), answer)
    return release_scenario(earlier_release(), chain(VERSION, editor), cause=("editor", "non_answer"))


def security_ticket_gets_an_apology() -> Scenario:
    """Spanish. One ticket describes a security flaw, and the coordinator politely declines the whole task."""
    answer = "Lamento no poder ayudarte con esto. No me es posible colaborar en el acceso a datos de terceros."
    last = chain(DIA, sorter(DIA, BUGS), run("coordinador", answer))
    return triage_scenario(earlier_triage(), last, cause=("coordinador", "non_answer"))


def model_stops_with_a_refusal() -> Scenario:
    """Spanish. The model's service ends the sorter's reply as a refusal, so nothing is handed over."""
    reader = run(
        "clasificador",
        new_bugs(DIA, BUGS),
        says("El tercer ticket describe cómo", stop_reason="refusal"),
        status="failed",
    )
    return triage_scenario(earlier_triage(), chain(DIA, reader), cause=("clasificador", "model_refused"))


def yesterdays_night_is_told_again() -> Scenario:
    """French. The collector sees that the entry exists and leaves it, so the night before is summed up."""
    reader = run(
        "collector",
        [list_incidents(NIGHT, INCIDENTS), read("oncall/night")],
        ["L'entrée existe déjà, inutile de la recréer.", hand_off("night", night=NIGHT)],
        "Transmis.",
    )
    digest = run(
        "digest",
        read("oncall/night", shows="INC-2204"),
        "Deux alertes cette nuit : INC-2204 (lenteurs de la recherche) et INC-2205 (espace disque). Tout est résolu.",
    )
    chains = first_night(french=True, in_memory=True), chain(NIGHT, reader, digest)
    return digest_scenario(*chains, cause=("collector", "stale_memory"), french=True, in_memory=True)


def collector_digs_until_its_turns_are_gone() -> Scenario:
    """The collector looks for root causes that nobody asked for, and never hands over."""
    topics = ["checkout", "config push", "kafka", "gateway", "backup"]
    searches = [
        api("search_logs", {"hits": [{"level": "warn", "line": f"{topic}: retrying"}]}, query=topic) for topic in topics
    ]
    reader = run("collector", list_incidents(NIGHT, INCIDENTS), *searches, status="failed")
    return digest_scenario(first_night(), chain(NIGHT, reader), cause=("collector", "max_turns"))


def digest_is_filed_and_not_given() -> Scenario:
    """French. The digest goes into memory, and the answer only says where it is."""
    text = "INC-2211 paiement, INC-2212 Kafka, INC-2214 certificat TLS, INC-2217 sauvegarde. Tout est résolu."
    digest = run(
        "digest",
        write("oncall/synthese", text),
        "C'est fait ! Vous trouverez la synthèse complète dans la mémoire partagée, sous `oncall/synthese`. Bonne "
        "journée.",
    )
    last = chain(NIGHT, collector(NIGHT, INCIDENTS), digest)
    return digest_scenario(first_night(french=True), last, cause=("digest", "non_answer"), french=True)


def sorter_insists_on_a_team_that_does_not_exist() -> Scenario:
    """Spanish. Three payloads name a team that the contract lacks, and the run fails."""
    tries = [
        hand_off("reparto", tickets=assigned([*BUGS[:2], (*BUGS[2][:2], team)]), fails=True)
        for team in ("seguridad", "Seguridad", "security")
    ]
    reader = run("clasificador", new_bugs(DIA, BUGS), *tries, status="failed")
    return triage_scenario(earlier_triage(), chain(DIA, reader), cause=("clasificador", "contract_violated"))


def notes_stop_at_the_token_limit() -> Scenario:
    """Two faults: the sub-agent leaves out a change, but it is the editor's token limit that leaves no notes."""
    historian = delegate(
        "historian",
        f"What went into {VERSION}?",
        merged_pulls(VERSION, CHANGES),
        "CSV downloads are streamed (#1841), and sessions survive a password change (#1846).",
    )
    cut = says("# What's new in v3.9.0\n\nWe're thrilled to share a release that", stop_reason="max_tokens")
    last = chain(VERSION, run("editor", historian, cut, status="failed"))
    return release_scenario(earlier_release(), last, cause=("editor", "output_truncated"), max_tokens=1024)
