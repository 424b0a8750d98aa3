"""A fleet owner builds lead enrichment from nothing, and never sees YAML or JSON."""

import json

from playwright.sync_api import expect

from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.fleets.validation import parse_file
from tests.support.crew import Crew
from tests.support.outside import calls, says, tool


class Owner:
    """Counts what it takes."""

    def __init__(self, page):
        self.page, self.pages, self.fields = page, 0, 0
        page.on("response", self._count_page)

    def _count_page(self, response):
        self.pages += response.request.resource_type == "document" and response.ok

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()
        self.page.wait_for_load_state()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def give(self, label, value=True):
        """In the last field with this label, as a new row's is."""
        self.fields += 1
        field = self.page.get_by_label(label, exact=True).locator("visible=true").last
        if value is True:
            field.check()
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(value)


def test_the_lead_fleet_is_built_from_blank_and_works(page, outside, assert_accessible):
    owner = Owner(page)
    for company in ("Acme%20AG", "Bolt"):
        outside.serve(f"/companies/{company}/contacts", [{"name": f"Kim of {company[:4]}"}])

    page.goto("/new-fleet/")
    owner.follow("Start blank")
    owner.give("Name", "New leads")
    owner.press("Create the fleet")
    expect(page.get_by_text("No roles yet")).to_be_visible()

    for name in ("intake", "enricher", "digest writer"):
        owner.follow("Add role")
        owner.give("Name", name)
        owner.give("Prompt", f"You play {name.split()[0]}.")
        owner.press("Add the role")

    owner.follow("Add tool")
    owner.give("Name", "contacts")
    owner.give("What it does", "Lists the people at a company.")
    owner.give("Address", outside.url + "/companies/{company}/contacts")
    owner.give("enricher")
    owner.press("Try this call")
    owner.give("company", "Bolt")
    owner.press("Send the call")
    expect(page.locator("#tool-test")).to_contain_text("Kim of Bolt")
    assert_accessible(page)
    owner.press("Add the tool")

    owner.follow("Add hand-off")
    owner.give("From", "intake")
    owner.give("enricher")
    page.locator("[name=handoff]").fill("leads")
    owner.give("Name", "leads")
    owner.give("Type", "List of records")
    owner.give("Start the receiving role once for each item")
    owner.press("Add field to the record")
    owner.give("Name", "company")
    assert_accessible(page)
    owner.press("Add the hand-off")

    owner.follow("Add hand-off")
    page.locator("[name=handoff]").fill("enriched")
    owner.fields += 2  # the two names
    owner.give("From", "enricher")
    owner.give("digest-writer")
    owner.give("The receiving role runs", "Once for all payloads, and waits until failed runs are retried")
    owner.give("Name", "company")
    owner.press("Add field")
    owner.give("Name", "contact")
    owner.press("Add the hand-off")

    owner.follow("Add outcome")
    owner.give("Name", "digest")
    owner.give("The answer of", "digest-writer")
    owner.press("Save")
    expect(page.locator("#map")).to_contain_text("enriched")
    assert (owner.pages, owner.fields) == (17, 27)

    def enrich(request):
        company = json.loads(request.messages[0]["content"][-1]["text"])["leads"][0]["company"]
        if request.turn == 0:
            return calls(tool("contacts", company=company))
        if request.turn == 1:
            contact = json.loads(request.results[0]["content"])[0]["name"]
            return calls(tool("handoff_enriched", company=company, contact=contact))
        return says("Done.")

    outside.role(
        "intake", calls(tool("handoff_leads", leads=[{"company": "Acme AG"}, {"company": "Bolt"}])), says("Ok.")
    )
    outside.role("enricher", enrich)
    outside.role("digest", says("Two leads."))
    crew = Crew("new-leads", periodic_jobs=False)
    crew.run("intake")
    [digest] = crew.runs("digest-writer")
    contacts = [each["contact"] for each in json.loads(digest.input)["handoffs"]["enriched"]]
    assert contacts == ["Kim of Acme", "Kim of Bolt"]
    fleet = Fleet.objects.get()
    assert parse_file(definitions.export(fleet)).as_written() == fleet.definition
