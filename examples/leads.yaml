# For each item, then one result. Choose this shape when a list is to be worked through, and no item may get lost:
# the fleet file starts the runs, and no model has to keep count.
#
#   intake ──each lead──▶ enricher ×n ─┬─all of them──────────▶ digest-writer
#                                      └─when it is a large one─▶ account-notifier
#
# crm.example is made up, and exists only in `fleetdash demo`. Point the tools at your own CRM, and set
# the fleet's secret CRM_TOKEN.

fleet: leads
description: Looks up each new lead in the CRM, flags the large ones, and writes one digest of them all.
timezone: Europe/Berlin
# owner: you@example.com

limits:
  max_parallel_runs: 5
  max_parallel_runs_per_role: 4       # how many leads are looked up at a time

budgets:
  - {usd: 20, per: month}

roles:
  intake:
    description: Lists the new leads.
    model: claude-haiku-5-5
    prompt: Get the new leads from the CRM, and hand over every one of them, with its name as the CRM spells it.
    tools: [new_leads]
    # triggers: [{cron: "0 8 * * MON-FRI"}]

  enricher:
    description: Looks up one lead's company and its contacts.
    model: claude-haiku-5-5
    prompt: |
      Look up the company of your lead and its contacts, both in the same reply. Hand over its size, its
      industry and the most senior contact, as `enriched` and as `large-lead`. The fleet decides whom to tell.

      If the CRM does not answer, make nothing up and hand over nothing. Say what went wrong.
    tools: [company, contacts]

  account-notifier:
    description: Tells the account team about one large lead.
    model: claude-haiku-5-5
    prompt: Tell the account team about this lead, in one sentence with the company and its size.
    # deliver: [{slack: C0123456}]

  digest-writer:
    description: Writes one digest of all the leads.
    join: all                         # it waits for failed leads to be retried; `available` goes on without them
    prompt: |
      Write a digest of the new leads in Markdown: how many there are, and then a table with company,
      employees, industry and contact, the largest first. If there are none, say so in one sentence.
    # deliver: [{email: sales@example.com}]

handoffs:
  - handoff: leads
    producer: intake
    consumer: enricher
    each: leads
    schema:
      leads: [{company: string}]

  - handoff: enriched
    producer: enricher
    consumer: digest-writer
    schema: {company: string, employees: integer, industry: string, "contact?": string}

  - handoff: large-lead
    producer: enricher
    consumer: account-notifier
    when: payload.employees > 1000
    optional: true
    schema: {company: string, employees: integer}

tools:
  new_leads:
    description: Returns the leads that nobody has looked at yet.
    http: &crm
      method: GET
      url: https://crm.example/leads
      headers: {Authorization: "Bearer ${CRM_TOKEN}"}

  company:
    description: Returns a company's number of employees and its industry.
    input: {company: string}
    http: {<<: *crm, url: "https://crm.example/companies/{company}"}

  contacts:
    description: Returns a company's contacts, the most senior first.
    input: {company: string}
    http: {<<: *crm, url: "https://crm.example/companies/{company}/contacts"}

outcomes:
  digest: {role: digest-writer}
