# A fleet of two roles: one watches a page, and hands what changed to the other, which writes it up.
#
#   fleetdash apply fleet.yaml            load this file; do so again after each edit
#   fleetdash run my-fleet/scout --wait   try it (needs ANTHROPIC_API_KEY)
#
# docs/fleet-file.md explains every key.

fleet: my-fleet
timezone: UTC                     # for schedules and for {week} and {date}; such as Europe/Berlin
# owner: you@example.com          # is told when something goes wrong

budgets:
  - {usd: 10, per: month}         # once it is spent, no new run calls the model

roles:
  scout:
    description: Finds what changed on the pages that we watch.
    prompt: |
      Check each source with watch_page, and hand over one finding for each change that matters.
      If nothing changed, or this is the first visit, hand over an empty list.
    sources: [https://www.python.org/downloads/]
    tools: [watch_page]
    memory: {write: [pages]}      # raw diffs are kept here
    # triggers: [{cron: "0 9 * * MON"}]

  writer:
    description: Turns findings into a short update.
    prompt: |
      Write a short update for {week} from the findings, with a link for each.
      If there are none, say so in one sentence.
    memory: {read: [pages]}
    evals:
      - {name: concise, check: size(output) < 2000}
    # deliver: [{slack: C0123456}]   # or {email: ADDRESS}, {webhook: URL}

handoffs:
  - handoff: findings             # the writer starts only on a payload that fits this schema
    producer: scout
    consumer: writer
    schema:
      findings:
        - summary: string (max 200 chars)
          importance: enum[low, high]
          source: url
          quote?: string          # ? makes a field optional

memory:
  pages: {ttl: 90d}

outcomes:
  update: {role: writer}          # what the fleet is for; `fleetdash why my-fleet update` explains a missing one
