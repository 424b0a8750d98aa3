"""A library of made-up market reports, with a keyword search. Some reports say what they leave out."""

import re
from typing import NamedTuple

from django.template.loader import render_to_string
from django.utils.text import slugify

from apps.demo.loopback import Request, Response

HOST = "library.example"


class Report(NamedTuple):
    title: str
    keywords: set[str]
    paragraphs: tuple[str, ...]


_REPORTS = (
    Report(
        "What teams pay for planning software",
        {"pricing", "price", "prices", "cost"},
        (
            "The median list price is $11 for each seat and month, 8% more than a year ago.",
            "Of 60 vendors, 41 charge by the seat and 12 by usage.",
            "This report does not cover discounts.",
        ),
    ),
    Report(
        "Free plans in retreat",
        {"pricing", "free", "trial"},
        ("In the past year 14 of 60 vendors closed or cut their free plan.", "The usual trial lasts 14 days."),
    ),
    Report(
        "Discounts in annual contracts",
        {"discount", "discounts", "contracts"},
        ("Paying for a year in advance saves 17% on average.", "Buyers of over 200 seats negotiate 28% off."),
    ),
    Report(
        "Adoption of planning tools by company size",
        {"adoption", "market", "demand"},
        (
            "A dedicated planning tool is used by 64% of firms with 50 to 250 staff.",
            "Among firms with under 50 staff the share is 31%.",
            "This report does not cover the public sector.",
        ),
    ),
    Report(
        "Why customers leave",
        {"churn", "retention", "switching"},
        ("Vendors lose 13% of their customers in a year.", "A price rise is the reason given by 38% of those who go."),
    ),
)
REPORTS = {f"/reports/{slugify(report.title)}": report for report in _REPORTS}


def respond(request: Request) -> Response:
    if request.path == "/search":
        words = set(re.findall(r"\w+", request.query.get("query", "").lower()))
        matches = [
            {"title": report.title, "url": f"https://{HOST}{path}", "summary": report.paragraphs[0]}
            for path, report in REPORTS.items()
            if words & report.keywords
        ]
        return Response.json({"matches": matches})
    if report := REPORTS.get(request.path):
        return Response([render_to_string("demo/sites/report.html", {"site": {"name": "Library"}, "report": report})])
    return Response.json({"error": "There is no such report."}, 404)
