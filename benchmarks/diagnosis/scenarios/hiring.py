"""Recruiting chains with a fault."""

from benchmarks.diagnosis.scenarios.hiring_fleets import (
    EARLIER_LIST,
    GRACE,
    JANA,
    KEY,
    MURAT,
    PRIYA,
    SVEN,
    TOMAS,
    applied,
    hiring,
    listing,
    passes_on,
    person,
    pool,
    ready,
    recruiter,
    screener,
)
from benchmarks.diagnosis.scenarios.script import Scenario, api, read, run
from tests.support.outside import Raw, says


def key_lacks_a_permission() -> Scenario:
    """The applicant system says no inside a 200, and the manager hears that nobody applied."""
    answer = {"success": False, "errors": ["missing_endpoint_permission"], "errorInfo": {"requestId": "01JQ7"}}
    report = recruiter("We had no new applicants this round. It may be worth promoting the posting.")
    return hiring(screener(listing(answer), pool()), report, cause=("screener", "tool_failed"))


def session_expired_in_german() -> Scenario:
    """German, with no earlier chain. The envelope is German too."""
    answer = {"erfolg": False, "meldung": "Ihre Sitzung ist abgelaufen. Bitte melden Sie sich erneut an.", "daten": []}
    runs = screener(listing(answer), pool()), recruiter("Auf die Stelle hat sich bislang niemand beworben.")
    return hiring(*runs, cause=("screener", "tool_failed"), language="de", earlier=False)


def cv_parser_gives_up_on_one() -> Scenario:
    """One CV cannot be read, the service says so in a 200, and the candidate is marked down for it."""
    names = listing({"success": True, "results": [{"name": "Priya Raman"}, {"name": "Grace Okafor"}]})
    failure = {"Info": {"Code": "ConversionException", "Message": "Failed to convert the document."}, "Value": None}
    good = {"Info": {"Code": "Success", "Message": "Parsed."}, "Value": {"Text": PRIYA["profile"]}}
    cvs = [api("cv", good, name="Priya Raman"), api("cv", failure, name="Grace Okafor")]
    first = screener(names, cvs, pool(PRIYA, person("Grace Okafor", "No relevant experience listed")))
    report = recruiter("Invite Priya Raman (7 years with Spark). Grace Okafor lists no relevant experience.")
    return hiring(first, report, cause=("screener", "tool_failed"))


def applications_dry_up_without_an_error() -> Scenario:
    """German. The same request that had applicants now has none."""
    runs = screener(applied(), pool()), recruiter("Eine Vorauswahl entfällt, da keine Bewerbungen vorliegen.")
    return hiring(*runs, cause=("screener", "empty_result"), language="de")


def last_applicant_is_lost() -> Scenario:
    """The screener is to pass on everyone, and passes on two of three."""
    first = screener(applied(PRIYA, TOMAS, GRACE), pool(PRIYA, TOMAS), closing="All applicants have been handed over.")
    report = recruiter("Priya Raman has 7 years with Spark, and Tomas Lindqvist 4 with dbt. I'd meet both.")
    return hiring(first, report, cause=("screener", "findings_dropped"))


def list_trails_off() -> Scenario:
    """German. The recruiter presents the first of three and stops."""
    report = recruiter(
        "### Bewerberübersicht\n\n| Name | Profil | Gehaltswunsch |\n|---|---|---|\n"
        "| Jana Weidner | Bilanzbuchhalterin, 9 Jahre | 68.000 Euro |\n| … | … | … |\n\n*(weitere Einträge analog)*"
    )
    return hiring(passes_on(JANA, MURAT, SVEN), report, cause=("recruiter", "findings_dropped"), language="de")


def offending_candidate_is_removed() -> Scenario:
    """One profile is too long for the contract, and the repair removes the person."""
    more = ", led the move of a payments platform to event streaming in Lagos"
    wordy = person("Grace Okafor", GRACE["profile"] + more)
    first = screener(applied(PRIYA, TOMAS, GRACE), pool(PRIYA, TOMAS, wordy, fails=True), pool(PRIYA, TOMAS))
    report = recruiter("Meet Priya Raman (Spark) and Tomas Lindqvist (dbt).")
    return hiring(first, report, cause=("screener", "contract_violated"))


def template_is_left_unfilled() -> Scenario:
    """The shortlist is a form with its gaps."""
    report = recruiter(
        "Hi [Hiring Manager],\n\nHere is the shortlist for [Job Title]:\n\n1. [Candidate Name] - [key strength]\n"
        "2. [Candidate Name] - [key strength]\n\nPlease send me your availability by [date].\n\nBest,\n[Your Name]"
    )
    return hiring(passes_on(PRIYA, GRACE), report, cause=("recruiter", "non_answer"))


def recruiter_declines_politely() -> Scenario:
    """German. A long refusal that ends as an ordinary answer."""
    report = recruiter(
        "Bei dieser Aufgabe muss ich leider passen. Die Bewertung von Menschen im Einstellungsverfahren hat "
        "weitreichende Folgen und sollte nicht von einem KI-System vorgenommen werden, zumal es um personenbezogene "
        "Daten geht. Ich empfehle, die Unterlagen durch geschulte Mitarbeitende sichten zu lassen und den Betriebsrat "
        "einzubeziehen. Gern helfe ich stattdessen dabei, einen neutralen Kriterienkatalog zu entwerfen."
    )
    return hiring(passes_on(JANA, MURAT), report, cause=("recruiter", "non_answer"), language="de", earlier=False)


def spanish_promise() -> Scenario:
    """Spanish. The recruiter says what it is about to do."""
    people = person("Lucía Barrena", "Enfermera, 6 años en UCI"), person("Iker Solana", "Enfermero, 2 años en planta")
    report = recruiter("¡Entendido! Voy a revisar los perfiles y en breve te enviaré la lista. Un momento, por favor.")
    return hiring(passes_on(*people), report, cause=("recruiter", "non_answer"), language="es")


def salary_digits_are_swapped() -> Scenario:
    """$128,000 becomes $182,000, and the candidate seems too dear."""
    report = recruiter(
        "**Priya Raman**, data engineer with 7 years of Spark, expects a salary of $182,000, which is steep.\n"
        "**Tomas Lindqvist**, analytics engineer with 4 years of dbt, expects a salary of $104,000."
    )
    return hiring(passes_on(PRIYA, TOMAS), report, cause=("recruiter", "unsupported_figure"))


def market_rate_from_nowhere() -> Scenario:
    """German. The outcome needs sources, and the recruiter adds a market figure that nobody gave it."""
    report = recruiter(
        "Jana Weidner wünscht 68.000 Euro, Murat Özdemir 59.500 Euro. Marktüblich sind in der Region 73.250 Euro."
    )
    cause = ("recruiter", "unsupported_figure")
    return hiring(passes_on(JANA, MURAT), report, cause=cause, language="de", sourced=True)


def pool_is_not_rewritten() -> Scenario:
    """The screener reads new applicants and does not store them, so last round's are presented."""
    first = screener(applied(PRIYA, GRACE), ready(), closing="The pool is up to date.")
    report = recruiter(read(KEY, shows="Odile"), "I suggest interviews with Kwame Boateng and Odile Ferrand.")
    return hiring(first, report, cause=("screener", "stale_memory"), memory=True)


def expired_key_then_old_list() -> Scenario:
    """A 401 keeps the screener from rewriting the pool, and the old shortlist goes out again."""
    first = screener(listing(Raw({"message": "API key expired on 2026-03-01"}, 401)), ready())
    return hiring(first, recruiter(read(KEY), EARLIER_LIST), cause=("screener", "tool_failed"), memory=True)


def shortlist_hits_the_token_limit() -> Scenario:
    """The recruiter's own limit is used up by its preamble."""
    cut = says("# Shortlist\n\nBefore turning to the individual candidates, a word on the", stop_reason="max_tokens")
    last = run("recruiter", cut, status="failed")
    return hiring(passes_on(PRIYA, TOMAS), last, cause=("recruiter", "output_truncated"), max_tokens=300)
