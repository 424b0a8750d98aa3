"""Telling a request for consent from the page behind it, in English, German, French, Spanish, Italian and Dutch."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from selectolax.lexbor import LexborNode

MAX_BANNER_CHARACTERS = 3000
MAX_WALL_CHARACTERS = 3000
PRICE = re.compile(r"[$€£¥%]|\b(USD|EUR|GBP|CHF)\b")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_VENDOR = _any_of(r"onetrust-(consent|banner|pc)|cybotcookiebotdialog|didomi-host|usercentrics-root|qc-cmp2|sp_message")
_NAMED_FOR_CONSENT = _any_of(r"cookie|consent|gdpr|\bcmp|\bcc-(window|banner)")
_STATE_CLASS = _any_of(r"(?<!\S)(has|with|no)[-_]\S+")  # "has-cookie-banner" names the page around the banner
_NAMED_AS_OVERLAY = _any_of(r"banner|bar\b|notice|pop-?up|modal|dialog|overlay|wall")
_SUBJECT = _any_of(r"cookie|consent|privacy|tracking|einwillig|zustimm|datenschutz|vie privée|traceurs|toestemming")
_ACCEPT = _any_of(
    r"^\W*(yes,? |i |j['’]|ich |alle[sn]? |tout )?(cookies )?"
    r"(accept|agree|allow|consent\b|got it|ok(ay)?\b|akzept|zustimm|stimme zu|einverstanden|annehmen|erlauben"
    r"|autoriser|d['’]accord|acept|accett|akkoord)"
)
_OTHER_CHOICE = _any_of(
    r"reject|decline|manage|options|settings|preferences|more|policy|terms|necessary|essential|imprint",
    r"ablehnen|einstellungen|optionen|impressum|refuser|param[eè]tr|personnaliser|savoir plus|rechazar|rifiuta",
)
_REQUEST = _any_of(
    r"\b(we|wir|nous|wij|(web)?site|webseite)\b.{0,80}\b(cookies|traceurs|tracking|consent)",
    r"\b(utilizamos|usamos|utilizziamo|usiamo)\b.{0,40}cookie",
    r"(we|wir|nous) (and|und|et) (our|unsere|nos) .{0,12}(partner|partenaire)",
    r"(by clicking|if you (choose|select)|wenn sie|en cliquant|si vous).{0,60}(accept|reject|akzept|ablehn|refus)",
)
_GATE = _any_of(
    r"before you continue|bevor (sie|du) .{0,40}(fortf|weiter)|avant (de continuer|d['’]accéder)",
    r"antes de (continuar|ir a)|prima di continuare|voordat je (verder|door)",
    r"(accept|agree|consent|allow).{0,60}\bto (continue|proceed|access|view|read)",
    r"\bto (continue|proceed|access).{0,60}(accept|agree|consent)",
    r"(akzeptier|zustimm|stimmen sie).{0,60}(fortzufahren|weiterzulesen)|um fortzufahren.{0,60}(akzeptier|stimm)",
    r"accept.{0,60}pour (continuer|accéder)|pour (continuer|accéder).{0,60}accept",
)
_WALL_HEADING = _any_of(
    r"(value|respect|care about) your privacy|your privacy (choices|matters)|consent required|cookie consent$",
    r"ihre privatsphäre|(ihre|deine) (zustimmung|einwilligung)|votre vie privée|votre consentement",
)
_CONSENT_HOST = _any_of(r"^(consent|guce|cmp|cookiewall|myprivacy)\.")
_CONSENT_PATH = _any_of(
    r"/((cookie|privacy|gdpr|collect)[-_]?)?consent(ement)?(\.\w+)?(/|$)",
    r"/(cookie[-_]?wall|consent[-_]?wall|privacy[-_]?gate|zustimmung|einwilligung)(\.\w+)?(/|$)",
)


def is_consent_address(url: str) -> bool:
    parts = urlsplit(url)
    return bool(_CONSENT_HOST.search(parts.hostname or "") or _CONSENT_PATH.search(parts.path))


def is_banner(element: LexborNode, names: str) -> bool:
    """Whether an element is a cookie banner. `names` holds its id, classes, role and label."""
    if element.tag in ("body", "main", "article"):
        return False
    is_vendors, named = _read_names(names)
    if is_vendors:
        return element.css_first("main") is None
    if not (named or "dialog" in names or element.tag == "dialog"):
        return False
    text = " ".join(element.text(separator=" ").split())
    if len(text) > MAX_BANNER_CHARACTERS or element.css_first("main, article, h1") or not _SUBJECT.search(text):
        return False
    if named and _NAMED_AS_OVERLAY.search(names):
        return True
    return any(map(is_accept_control, element.css("a, button, input")))


@lru_cache(maxsize=4096)  # a page repeats a few classes many times
def _read_names(names: str) -> tuple[bool, bool]:
    """Whether they are a consent vendor's, and whether they speak of consent."""
    return bool(_VENDOR.search(names)), bool(_NAMED_FOR_CONSENT.search(_STATE_CLASS.sub("", names)))


def is_accept_control(control: LexborNode) -> bool:
    label = (control.attributes.get("value") or "") if control.tag == "input" else control.text()
    return len(label.split()) <= 5 and bool(_ACCEPT.search(label.strip()))


def is_wall(title: str, lines: list[str], *, banner: str, accept_button: bool) -> bool:
    """Whether a page asks for consent and offers nothing else. `lines` and `accept_button` leave out its banner."""
    text = " ".join(lines)
    if len(text) > MAX_WALL_CHARACTERS or not _SUBJECT.search(f"{title} {text} {banner}"):
        return False
    if not lines:
        return bool(banner)
    content = " ".join(line for line in lines if not _is_about_consent(line))
    at_most_a_name = len(content.split()) <= 3 and not re.search(r"[\d.!]", content)
    if not accept_button:
        return at_most_a_name and bool(_GATE.search(f"{title} {text} {banner}"))
    # Under a heading like "Before you continue", the rest is the list of purposes.
    announced = any(_GATE.match(top) or _WALL_HEADING.search(top[:60]) for top in (title, lines[0]))
    return at_most_a_name or (announced and not PRICE.search(content))


def _is_about_consent(line: str) -> bool:
    if _REQUEST.search(line) or _GATE.search(line) or _WALL_HEADING.search(line) or _ACCEPT.search(line):
        return True
    return len(line.split()) <= 6 and bool(_OTHER_CHOICE.search(line)) and not re.search(r"\d", line)
