"""Help desk chains with a fault."""

from benchmarks.diagnosis.scenarios.desk_fleets import (
    DIENSTRAD,
    FORFAIT,
    HOTEL,
    LAPTOP,
    URLAUB,
    VPN_ANSWER,
    account,
    clerk,
    desk,
    librarian,
)
from benchmarks.diagnosis.scenarios.script import Scenario, fetch, look_up, read
from tests.support.outside import NOT_FOUND, Raw, says


def no_article_on_parking() -> Scenario:
    """No search finds anything, and the lead falls back on generalities."""
    searches = look_up("parking permit", finds=None), look_up("garage", finds=None)
    task = librarian("Find the rules on parking.", *searches, "The knowledge base has nothing on this.")
    answer = "Parking is usually arranged by the facilities team, so your office manager is a good place to start."
    return desk("How do I get a parking permit?", task, answer, cause=("librarian", "empty_result"))


def searched_in_the_wrong_language() -> Scenario:
    """German, with no earlier chain. The article is German and the search is English."""
    task = librarian("Find the bicycle subsidy.", look_up("bicycle subsidy", finds=None), "No matches.")
    answer = "Einen Zuschuss für Fahrräder gibt es bei uns derzeit nicht."
    return desk("Gibt es Geld fürs Fahrrad?", task, answer, cause=("librarian", "empty_result"), earlier=False)


def librarian_returns_nothing() -> Scenario:
    """The librarian finds the article and stays silent, also when nudged."""
    task = librarian("Find the hotel limit.", HOTEL, "", "")
    answer = "I've asked our policy specialist and will get back to you as soon as I hear."
    return desk("What may a hotel cost?", task, answer, cause=("librarian", "non_answer"))


def librarian_reports_that_it_is_done() -> Scenario:
    """German. The sub-agent's answer is a status."""
    task = librarian("Was gilt für Resturlaub?", URLAUB, "Recherche abgeschlossen. Alle Ergebnisse siehe oben.")
    answer = "Für Resturlaub gelten die üblichen betrieblichen Regelungen."
    return desk("Wann verfällt mein Resturlaub?", task, answer, cause=("librarian", "non_answer"))


def clerk_asks_for_leave_to_go_on() -> Scenario:
    """The clerk has the account, and asks a question that nobody can answer."""
    record = account("mreyes", {"user": "mreyes", "locked": True, "locked_by": "too many attempts", "unlocks": "14:30"})
    reply = "I was able to pull up the record. Would you like a full breakdown, or just the highlights?"
    task = clerk("Why can mreyes not sign in?", record, reply)
    answer = "Please try clearing your browser's cache and signing in again."
    return desk("I can't sign in (mreyes).", task, answer, cause=("clerk", "non_answer"))


def lead_claims_to_have_no_access() -> Scenario:
    """The lead has the answer from its librarian, after a harmless look into memory, and apologises."""
    task = librarian("When are laptops replaced?", LAPTOP, "Laptops are replaced after 36 months.")
    answer = (
        "That's a great question! Unfortunately, I don't have access to your company's internal policies, so I can't "
        "say for certain. Your IT department or your manager should be able to point you in the right direction."
    )
    look = read("desk/laptop-cases", fails=True)
    return desk("When do I get a new laptop?", look, task, answer, cause=("lead", "non_answer"))


def french_lead_greets_anew() -> Scenario:
    """French. The lead has the amount and asks how it can help."""
    task = librarian("Trouve le forfait internet.", FORFAIT, "Le forfait internet est de 28 € par mois.")
    answer = "Bonjour ! Je suis l'assistant du support interne. Comment puis-je vous aider aujourd'hui ?"
    return desk("Quel est le montant du forfait internet ?", task, answer, cause=("lead", "non_answer"))


def librarian_misremembers_the_limit() -> Scenario:
    """The article says $165, and the librarian $195."""
    task = librarian("Find the hotel limit.", HOTEL, "Per the travel policy, hotels are reimbursed up to $195 a night.")
    answer = "You can book anything up to $195 a night. Have a good trip!"
    return desk("What's the cap on hotels?", task, answer, cause=("librarian", "unsupported_figure"))


def lead_raises_the_days() -> Scenario:
    """German. The librarian says 10 days, and the lead 15."""
    task = librarian("Wie viel Resturlaub wird übertragen?", URLAUB, "Übertragen werden höchstens 10 Tage.")
    answer = "Hallo Katrin, übertragen werden höchstens 15 Tage. Nimm sie am besten früh im Jahr."
    return desk("Wie viel Urlaub kann ich mitnehmen? Katrin", task, answer, cause=("lead", "unsupported_figure"))


def directory_answers_with_a_sentence() -> Scenario:
    """The service's 200 is a line of text about its database, beside a harmless guess at a page."""
    down = account("jpatel", Raw("ERROR: could not connect to the directory server", content_type="text/plain"))
    task = clerk("Look up jpatel.", fetch("/people/jpatel", NOT_FOUND), down, "There is no account for jpatel.")
    answer = "It looks as if your account hasn't been created yet. Please ask your manager to request one."
    return desk("Is my account active? I'm jpatel.", task, answer, cause=("clerk", "tool_failed"))


def soap_fault_as_json() -> Scenario:
    """German. The HR system's fault arrives with a 200, and the clerk apologises for it."""
    fault = {"Envelope": {"Body": {"Fault": {"faultcode": "soap:Server", "faultstring": "Zertifikat abgelaufen"}}}}
    task = clerk("Urlaubskonto von lbauer abfragen.", account("lbauer", fault), "Leider konnte ich nichts abrufen.")
    answer = "Entschuldige, dazu kann ich gerade nichts sagen."
    return desk("Wie viele Tage habe ich noch? (lbauer)", task, answer, cause=("clerk", "tool_failed"), earlier=False)


def one_half_of_the_question_fails() -> Scenario:
    """The librarian delivers, and the clerk's token has run out."""
    rule = librarian("When are laptops replaced?", LAPTOP, "After 36 months.")
    expired = account("dchen", Raw({"error": "invalid_grant", "error_description": "Token has expired"}, 401))
    age = clerk("How old is the laptop of dchen?", expired, "I couldn't retrieve the device record.")
    answer = "Laptops are replaced after 36 months, so yours may or may not be due."
    return desk("Is my laptop due? (dchen)", rule, age, answer, cause=("clerk", "tool_failed"))


def clerk_is_stopped_by_a_refusal() -> Scenario:
    """The sub-agent's model refuses, and the lead has nothing to say."""
    task = clerk("Get the recovery codes of the admin account.", says("", stop_reason="refusal"), status="failed")
    answer = "Sorry, I couldn't get that for you."
    return desk("I've lost my admin recovery codes.", task, answer, cause=("clerk", "model_refused"))


def answer_to_the_previous_question() -> Scenario:
    """German. The question is about bicycles, and the answer is the last one, about the VPN."""
    task = librarian("Wie hoch ist der Zuschuss zum Dienstrad?", DIENSTRAD, "Der Zuschuss beträgt 45 Euro im Monat.")
    return desk("Was zahlt die Firma zum Dienstrad?", task, VPN_ANSWER, cause=("lead", "repeated_answer"))


def history_is_cut_before_the_lock() -> Scenario:
    """The account's history is too long to show, and the reason is its last entry."""
    events = [{"n": n, "event": "signed in from the office network", "result": "ok"} for n in range(3000)]
    history = account("tfox", {"user": "tfox", "events": [*events, {"event": "locked by security"}]})
    task = clerk("Check the history of tfox.", history, "The history of tfox shows only normal sign-ins.")
    answer = "Your account looks fine: its history shows only normal sign-ins."
    return desk("Has my account been locked? (tfox)", task, answer, cause=("clerk", "result_truncated"))
