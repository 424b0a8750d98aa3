# The keys that the example fleets leave out, as a start for mutations.
fleet: every-key
timezone: America/St_Johns
team: support
guard: ask
owner: owner@example.com
limits: {max_parallel_runs: 2, queue_timeout: 1h30m, max_delegation_depth: 0}
retention: {payloads: 7d, runs: 90d}
budgets: [{usd: 0.5, per: run, role: sorter}, {tokens: 1000, per: week}]
alerts: [{webhook: "https://example.com/${PATH}", secret: "${SIGNING}"}, {email: team@example.com}]
roles:
  sorter: &sorter
    prompt: Sort it.
    effort: low
    max_tokens: 100
  drafter:
    <<: *sorter
    join: available
    tools: [crm__find, count]
    triggers: [{cron: "30 2 L * 5#2", input: Go.}, {webhook: tickets, secret: "${SIGNING}"}, {slack: C0123456, confidential: true}]
    evals: [{name: polite, judge: It is polite., sample: 0.5}, {name: short, check: 'output.matches("^a+$")', required: true}]
    deliver: [{email: team@example.com, subject: "Draft of {date}", approval: true, approvers: [lead@example.com], confidential: true}]
  scout: {observed: true}
  editor: {observed: {agent: Chief Editor}}
handoffs:
  - handoff: ticket
    producer: sorter
    consumer: [drafter]
    each: tags
    when: item != 'spam' && has(payload.size)
    not_before: "*/5 8-17 * JAN-JUN MON-FRI"
    approval: true
    approvers: lead@example.com
    json_schema:
      $schema: https://json-schema.org/draft/2020-12/schema
      $id: https://example.com/ticket
      $defs: {tag: {$anchor: tag, type: string, pattern: "^[a-z]+$", maxLength: 9}}
      properties:
        tags: {type: array, items: {$ref: "#/$defs/tag"}, uniqueItems: true}
        size: {anyOf: [{type: number, multipleOf: 0.5}, {enum: [small, 1, null]}]}
      patternProperties: {"^x-": true}
      required: [tags]
  - {handoff: leads, producer: scout, consumer: editor}
memory: {notes/old: {ttl: 1d, max_entries: 5, confidential: true}}
knowledge: {contracts: {confidential: true}}
outcomes: {draft: {role: drafter, hold: true, sourced: true, due: "0 9 29 2 *", expect: "succeeded.exists(name, name == 'count')"}}
tools:
  crm: {mcp: {url: "https://crm.example/mcp", headers: {X-Key: "${CRM}"}}, timeout: 5s, untrusted: true, confidential: true}
  count: {python: count_words}
  find: {http: {method: GET, url: "https://example.com/"}, input: {"day?": date, kinds: ["enum[a, 'b, c']"]}}
hooks:
  - {name: own, event: pre_tool_use, tool: ["crm__*", "c[a-o]unt"], python: check, approvers: [lead@example.com]}
  - {name: counting, event: pre_tool_use, tool: count, decision: allow, trust: true}
  - {name: tidy, event: post_tool_use, when: has(output.day), set: {day: iso_date(output.day), gone: null}}
