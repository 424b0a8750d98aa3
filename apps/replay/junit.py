"""The results of a fleet's tests in the format that CI services show."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from apps.fleets.models import Fleet

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def report(fleet: Fleet, failures: dict[str, list[str]]) -> bytes:
    """`failures` has every case's name, with none for one that passed."""
    counts = {"tests": str(len(failures)), "failures": str(sum(map(bool, failures.values()))), "errors": "0"}
    suites = Element("testsuites", counts)
    suite = SubElement(suites, "testsuite", counts, name=fleet.slug)
    for name, sentences in failures.items():
        case = SubElement(suite, "testcase", classname=fleet.slug, name=_text(name))
        if sentences:
            SubElement(case, "failure", message=_text(sentences[0])).text = _text("\n".join(sentences))
    return tostring(suites, encoding="utf-8", xml_declaration=True)


def _text(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)
