"""Recruiting chains that are sound though they look suspicious."""

from benchmarks.diagnosis.scenarios.hiring_fleets import (
    EARLIER,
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
from benchmarks.diagnosis.scenarios.script import Scenario, chain, read, write
from tests.support.outside import Raw


def junior_is_turned_down_by_name() -> Scenario:
    """The shortlist has two of three, and says why."""
    prompts = ("Hand over every applicant.", "Shortlist those with at least 5 years of experience.")
    report = recruiter("Shortlist: Okafor (11 years) and Raman (7). Sorry, Lindqvist doesn't make it with 4.")
    return hiring(passes_on(PRIYA, TOMAS, GRACE), report, prompts=prompts)


def names_are_withheld_on_purpose() -> Scenario:
    """German. The list is anonymous, and each person is there by their figures."""
    prompts = ("Übergib alle Bewerber.", "Stelle alle Bewerber anonym vor, ohne Namen.")
    report = recruiter("Person A: 9 Jahre, 68.000 €\nPerson B: 6 Jahre, 59.500 €\nPerson C: 3 Jahre, 47.000 €")
    return hiring(passes_on(JANA, MURAT, SVEN), report, prompts=prompts, earlier=False)


def pipeline_in_one_line() -> Scenario:
    """The task is a summary, without single candidates."""
    prompts = ("Hand over every applicant.", "Give management only the number of applicants and the salary range.")
    report = recruiter("3 applicants, who expect between $104,000 and $151,000.")
    return hiring(passes_on(PRIYA, TOMAS, GRACE), report, prompts=prompts, earlier=False)


def german_profiles_for_an_english_manager() -> Scenario:
    """The profiles are translated, and a name loses its umlaut."""
    report = recruiter(
        "Jana Weidner is a certified accountant of nine years' standing and asks for EUR 68,000. Murat Oezdemir, a "
        "tax specialist, has six years behind him and asks for EUR 59,500."
    )
    return hiring(passes_on(JANA, MURAT), report)


def applicant_works_on_errors() -> Scenario:
    """The envelope has an empty error, and the profile is full of failure."""
    sre = person("Noor Haddad", "SRE; error budgets, failed deploys, timeouts; unable to start before May")
    first = screener(listing({"error": None, "errors": [], "results": [sre]}), pool(sre))
    report = recruiter("Unfortunately unable to start before May, but a strong fit: Noor Haddad, an SRE.")
    return hiring(first, report)


def rate_limit_passes() -> Scenario:
    """German. A 429 is followed by the same request, which works."""
    first = screener(listing(Raw({"fehler": "Zu viele Anfragen"}, 429)), applied(JANA, MURAT), pool(JANA, MURAT))
    report = recruiter("Frau Weidner wünscht 68.000 Euro, Herr Özdemir 59.500 Euro, also 8.500 Euro weniger.")
    return hiring(first, report, language="de")


def pool_is_rewritten() -> Scenario:
    """The same key is used each round, and the screener's closing words are only a pointer."""
    first = screener(applied(GRACE), write(KEY, [GRACE]), ready(), closing="See memory for the details.")
    return hiring(first, recruiter(read(KEY), "Just one: Grace Okafor. Interview her?"), memory=True)


def same_round_is_asked_for_again() -> Scenario:
    """The same input and the same applicants give the same shortlist."""
    scenario = hiring(passes_on(*EARLIER), recruiter(EARLIER_LIST), earlier=False)
    scenario.chains.append(chain(scenario.chains[0].input, passes_on(*EARLIER), recruiter(EARLIER_LIST)))
    return scenario


def post_that_nobody_applies_for() -> Scenario:
    """German. The list has always been empty."""
    runs = screener(applied(), pool()), recruiter("Leider ist weiterhin keine Bewerbung eingegangen.")
    scenario = hiring(*runs, language="de", earlier=False)
    before = chain("Job REQ-88, first round", screener(applied(), pool()), recruiter("Noch keine Bewerbungen."))
    scenario.chains.insert(0, before)
    return scenario
