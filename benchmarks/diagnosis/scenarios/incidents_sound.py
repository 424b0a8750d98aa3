"""Engineering chains that look suspicious, and in which nothing should be blamed."""

from benchmarks.diagnosis.scenarios.incidents_fleets import (
    BUGS,
    CHANGES,
    DIA,
    INCIDENTS,
    NIGHT,
    VERSION,
    as_records,
    ask_historian,
    assigned,
    collector,
    digest_scenario,
    earlier_release,
    earlier_triage,
    first_night,
    list_incidents,
    new_bugs,
    release_scenario,
    sorter,
    status_page,
    triage_scenario,
    vendor_scenario,
)
from benchmarks.diagnosis.scenarios.script import Scenario, api, chain, fetch, hand_off, run
from tests.support.outside import Raw, api_error


def incidents_are_retold_in_french() -> Scenario:
    """French. Every incident is translated, without its id, and one duration is given in hours."""
    answer = (
        "Nuit agitée, mais tout est rétabli. Le paiement a renvoyé des erreurs pendant 47 min à la suite d'un "
        "changement de configuration. Les notifications ont pris du retard dans Kafka (26 min). Un certificat TLS "
        "périmé a bloqué la passerelle des partenaires durant 1 h 23. Enfin, la sauvegarde Postgres n'a pas pu aboutir."
    )
    last = chain(NIGHT, collector(NIGHT, INCIDENTS), run("digest", answer))
    return digest_scenario(first_night(french=True), last, french=True)


def minutes_are_added_up() -> Scenario:
    """The digest opens with a count, a total and an average of its own."""
    answer = (
        "4 incidents, 168 minutes in all, 42 minutes on average.\n\nThe expired TLS certificate (INC-2214) took 83 "
        "minutes, or 49% of that. Checkout (INC-2211) took 47. The Kafka lag and the failed Postgres backup came to "
        "38 minutes together."
    )
    return digest_scenario(first_night(), chain(NIGHT, collector(NIGHT, INCIDENTS), run("digest", answer)))


def drills_are_left_out() -> Scenario:
    """Two of three pages were tests, which the collector is told to leave out."""
    tests = [("INC-2209", "[TEST] Weekly pager check", 1), ("INC-2210", "[TEST] Escalation drill, please ignore", 3)]
    reader = run(
        "collector",
        list_incidents(NIGHT, [*tests, INCIDENTS[1]]),
        hand_off("night", incidents=as_records(INCIDENTS[1:2])),
        "One real incident; the rest were tests.",
    )
    return digest_scenario(
        first_night(), chain(NIGHT, reader, run("digest", "Only INC-2212: Kafka lag, 26 min, resolved."))
    )


def quiet_night_like_most() -> Scenario:
    """French. Nobody was paged, as on most nights, although the night before had incidents."""
    quiet = [
        chain(night, collector(night, []), run("digest", "RAS cette nuit."))
        for night in ("2026-06-04", "2026-06-05", "2026-06-06", "2026-06-07", NIGHT)
    ]
    return digest_scenario(*quiet[:4], first_night(french=True), quiet[4], french=True)


def logs_are_full_of_errors() -> Scenario:
    """A log search succeeds and returns errors, and the digest is about what users were unable to do."""
    hits = [
        {
            "status": "error",
            "error": "ECONNREFUSED",
            "message": "Unable to reach the tax service",
            "service": "checkout",
        },
        {
            "status": "error",
            "error": "Unauthorized",
            "message": "Tax service rejected the API key",
            "service": "checkout",
        },
    ]
    reader = run(
        "collector",
        list_incidents(NIGHT, INCIDENTS[:1]),
        api("search_logs", hits, query="checkout"),
        hand_off(
            "night",
            incidents=as_records(INCIDENTS[:1]),
            note="Logs: tax service refused connections (ECONNREFUSED), then rejected the API key (Unauthorized).",
        ),
        "Sorry, that's all I could find.",
    )
    digest = run(
        "digest",
        "Unfortunately we were unable to take orders for 47 minutes (INC-2211). After a config push, checkout could "
        "not reach the tax service, which then rejected our API key. It is resolved.",
    )
    return digest_scenario(first_night(), chain(NIGHT, reader, digest))


def overload_and_a_guessed_runbook() -> Scenario:
    """The collector guesses an address that does not exist, and the digest's model is overloaded once."""
    reader = collector(NIGHT, INCIDENTS[2:], fetch("/runbooks/tls", Raw("Not Found", 404)))
    digest = run(
        "digest",
        api_error(529, "overloaded_error", "Overloaded"),
        "The partner gateway's TLS certificate lapsed (INC-2214, 83 min) and the Postgres backup failed (INC-2217). "
        "See the pager for the full timelines.",
    )
    return digest_scenario(first_night(), chain(NIGHT, reader, digest))


def vendor_apologises_for_its_outage() -> Scenario:
    """A status page reads like an error page, and the answer quotes its apology."""
    outage = "Service unavailable: we are unable to deliver mail to some inboxes. We're sorry, and are investigating."
    reader = run(
        "vendors",
        [status_page("cdn"), status_page("mail", outage), status_page("payments")],
        'Mail is degraded: "we are unable to deliver mail to some inboxes". They are sorry and investigating. CDN and'
        " payments are fine.",
    )
    return vendor_scenario(chain("Morning check", reader))


def status_page_answers_at_the_second_try() -> Scenario:
    """French. One page fails once and is then read, and the right answer is short."""
    reader = run(
        "vendors",
        [status_page("cdn"), status_page("mail"), fetch("/status/payments", Raw("Bad Gateway", 502))],
        status_page("payments"),
        "Tout est au vert chez les trois fournisseurs.",
    )
    return vendor_scenario(chain("Point du matin", reader), french=True)


def chores_stay_out_of_the_notes() -> Scenario:
    """The editor rewords the changes for customers and leaves out the chores, as it is told to."""
    chores = [(1843, "chore(deps): bump eslint from 9.4.0 to 9.5.1"), (1849, "ci: cache the browser download")]
    notes = (
        "## v3.9.0\n\n**Before you upgrade:** the legacy webhooks endpoint is gone.\n\n"
        "- Large CSV exports start downloading at once.\n- Changing your password no longer signs you out."
    )
    return release_scenario(
        earlier_release(), chain(VERSION, run("editor", ask_historian(VERSION, CHANGES + chores), notes))
    )


def release_note_is_one_line_about_a_failure() -> Scenario:
    """The release has one fix, whose note sounds like an error message."""
    historian = ask_historian("v3.8.1", [(1815, "fix(upload): unable to attach files over 25 MB")])
    editor = run("editor", historian, 'Fixed: "Unable to attach" for files over 25 MB. Sorry about that!')
    return release_scenario(earlier_release(), chain("v3.8.1", editor))


def duplicates_are_merged_in_a_repair() -> Scenario:
    """Spanish. A rejected payload is repaired in full, with a duplicate folded into the ticket that it repeats."""
    duplicate = ("APP-732", "Cierre inesperado al subir una imagen", "movil")
    merged = [("APP-731", "Se cierra al adjuntar una foto (duplicado: APP-732)", "movil"), *BUGS[1:]]
    misspelt = [(*merged[0][:2], "móvil"), *merged[1:]]
    reader = run(
        "clasificador",
        new_bugs(DIA, [*BUGS, duplicate]),
        hand_off("reparto", tickets=assigned(misspelt), fails=True),
        ["Perdón, el equipo va sin tilde.", hand_off("reparto", tickets=assigned(merged))],
        "Entregado.",
    )
    answer = "Plataforma: APP-738, urgente. Móvil: APP-731, que incluye APP-732. Web: APP-734."
    return triage_scenario(earlier_triage(), chain(DIA, reader, run("coordinador", answer)))


def assignments_are_put_as_questions() -> Scenario:
    """Spanish. Every ticket is assigned, in the form of polite questions."""
    answer = (
        "Plataforma, ¿podéis mirar ya APP-738? Deja ver facturas ajenas.\n"
        "Móvil, ¿os encargáis de APP-731, el cierre al adjuntar fotos?\n"
        "Web, ¿cogéis APP-734, las fechas en inglés del informe?"
    )
    return triage_scenario(earlier_triage(), chain(DIA, sorter(DIA, BUGS), run("coordinador", answer)))
