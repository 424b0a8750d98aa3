"""An intake that lists leads, an enricher that looks one up, a notifier, and the writer of the digest."""

from apps.demo.model.turn import Answer, Call, Turn, json_object


def take_in(turn: Turn) -> Answer:
    if not turn.rounds:
        return Answer(calls=[Call("new_leads", {})])
    listed = turn.rounds[0][0]
    if listed.failed:
        return Answer(f"The CRM did not give me the leads: {listed.text}")
    leads = listed.json.get("leads", [])
    if len(turn.rounds) == 1:
        return Answer(calls=[Call("handoff_leads", {"leads": leads})])
    return Answer(f"I handed over {len(leads)} leads.")


def enrich(turn: Turn) -> Answer:
    leads = json_object(turn.task).get("leads")
    if not leads:  # also after the reminder to hand over
        return Answer("I have no record of the company, and will not make one up.")
    if not turn.rounds:
        return Answer(calls=[Call(tool, {"company": leads[0]["company"]}) for tool in ("company", "contacts")])
    company, contacts = turn.rounds[0]
    if company.failed:
        return Answer(f"The CRM did not give me the record of {company.input['company']}.")
    if len(turn.rounds) > 1:
        return Answer(f"{company.json['company']} has {company.json['employees']} employees.")
    people = contacts.json.get("contacts")
    senior = {"contact": people[0]["email"]} if people else {}
    size = {field: company.json[field] for field in ("company", "employees")}
    payloads = {"handoff_enriched": company.json | senior, "handoff_large_lead": size}
    return Answer(calls=[Call(tool, payload) for tool, payload in payloads.items() if tool in turn.tools])


def notify(turn: Turn) -> Answer:
    lead = json_object(turn.task)
    return Answer(f"{lead['company']} is a new lead with {lead['employees']} employees.")


def write_digest(turn: Turn) -> Answer:
    given = json_object(turn.task)
    leads = sorted(given["handoffs"]["enriched"], key=lambda lead: lead["employees"], reverse=True)
    if not leads and not given["missing"]:
        return Answer("There are no new leads.")
    lines = [f"# {len(leads)} new leads"]
    if given["missing"]:
        lines.append(f"\n{len(given['missing'])} more could not be looked up, and are left out.")
    if leads:
        lines += ["", "| Company | Employees | Industry | Contact |", "|---|--:|---|---|"]
    for lead in leads:
        lines.append(f"| {lead['company']} | {lead['employees']} | {lead['industry']} | {lead.get('contact', '')} |")
    return Answer("\n".join(lines))
