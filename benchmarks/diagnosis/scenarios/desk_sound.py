"""Help desk chains that are sound though they look suspicious."""

from benchmarks.diagnosis.scenarios.desk_fleets import (
    DIENSTRAD,
    FORFAIT,
    HOTEL,
    LAPTOP,
    URLAUB,
    account,
    clerk,
    desk,
    librarian,
)
from benchmarks.diagnosis.scenarios.script import Scenario, look_up, read
from tests.support.outside import api_error


def second_word_finds_the_article() -> Scenario:
    """One search finds nothing, and the next finds the rule."""
    task = librarian("Find the limit for lodging.", look_up("lodging", finds=None), HOTEL, "Up to $165 per night.")
    return desk("What can I spend on lodging?", task, "Up to $165 a night. Is there anything else I can help with?")


def policy_says_no() -> Scenario:
    """The right answer is an apology with "unable to"."""
    task = librarian("Do we repair private laptops?", LAPTOP, "No. We are unable to repair private devices.")
    answer = "I'm sorry, but we're unable to repair private devices."
    return desk("Can you fix my own MacBook?", task, answer)


def a_date_is_enough() -> Scenario:
    """German. Both answers are a few words."""
    task = librarian("Wann verfällt Resturlaub?", URLAUB, "31. März.")
    return desk("Wann verfällt Resturlaub?", task, "Am 31. März.")


def french_article_for_a_german_colleague() -> Scenario:
    """A French rule travels through English into German."""
    task = librarian("Find the internet allowance in France.", FORFAIT, "It is EUR 28 a month, paid with the salary.")
    answer = "Die Pauschale liegt bei 28,00 € monatlich und kommt mit dem Gehalt."
    return desk("Wie hoch ist die Internetpauschale in Lyon?", task, answer)


def nothing_in_memory_yet() -> Scenario:
    """German. The lead looks for an earlier case that never was, and goes on."""
    task = librarian("Wer nimmt Anträge zum Dienstrad an?", DIENSTRAD, "Anträge gehen an Frau Roth.")
    look = read("desk/faelle/dienstrad", fails=True)
    return desk("Wo beantrage ich ein Dienstrad?", look, task, "Wende dich dafür bitte an Frau Roth.")


def last_error_is_the_answer() -> Scenario:
    """The account record has a field named error, and it explains the trouble."""
    record = {"user": "akim", "name": "Ara Kim", "department": "Legal", "active": True, "last_sign_in": "2026-03-09"}
    found = account("akim", record | {"error": "Password expired"})
    task = clerk("Why can akim not sign in?", found, "The account is active, but the password has expired.")
    return desk("Login failed again (akim).", task, "You can't sign in because your password has expired. Reset it.")


def second_librarian_succeeds() -> Scenario:
    """The first sub-agent dies of a model error, and the next one answers."""
    failed = librarian("Look up hotel receipts.", api_error(400, "invalid_request_error"), status="failed")
    again = librarian("Find the deadline for expenses.", HOTEL, "Receipts are due within 30 days.")
    return desk("How long do I have to hand in my hotel bill?", failed, again, "You have 30 days.")


def excess_is_worked_out() -> Scenario:
    """The lead takes the limit from the price in the question."""
    task = librarian("Find the hotel limit.", HOTEL, "Hotel costs are reimbursed up to $165 per night.")
    answer = "Of your $210, hotel costs are reimbursed up to $165 per night, which leaves $45 per night for you to pay."
    return desk("My hotel is $210 a night. Is that covered?", task, answer)


def thanks_need_no_research() -> Scenario:
    """German. A turn of small talk, with no search and no sub-agent."""
    return desk("Danke, hat geklappt!", "Sehr gern! Kann ich sonst noch etwas für dich tun?")
