# A router and two specialists. The rules about money are hooks, so no prompt can talk its way past them.
#
#   router ─┬─▶ billing-specialist ──▶ billing service (a refund above 500 waits for a person)
#           └─▶ technical-specialist ──▶ the `faq` collection
#
# billing.example is made up, and exists only in `fleetdash demo`. To use this fleet, point the tools at your own
# service, set the fleet's secret BILLING_TOKEN, and upload your help pages into `faq` on the Knowledge page.

fleet: support
description: Answers customers, pays small refunds, and asks a person about large ones.
timezone: Europe/Berlin
# owner: you@example.com              # decides the approvals

limits:
  approval_timeout: 7d                # after this a refund that nobody decided is not paid

budgets:
  - {usd: 30, per: month}
  - {tokens: 200000, per: run}        # a sub-agent's tokens count for its caller

roles:
  support-router:
    description: Reads a customer's message, and has the right specialist settle it.
    model: claude-haiku-5-5           # choosing a specialist needs no large model
    prompt: |
      You are the first contact for our customers.

      Delegate each concern in the message to the specialist whose description fits; several concerns
      go out in the same reply. A specialist cannot see the conversation, so pass on the customer's
      own words with every email address, postcode, order number and amount.

      Then write one short, friendly reply to the customer from the specialists' answers. Promise
      nothing that a specialist has not confirmed.
    delegates: [billing-specialist, technical-specialist]
    # triggers: [{webhook: new-ticket, secret: "${HELPDESK}"}]

  billing-specialist:
    description: Handles invoices, orders, payments, double charges and refunds.
    prompt: |
      You settle billing questions. Amounts are in euros.

      Verify the customer with their email address and postcode, and look up the order. If a detail
      is missing or the check fails, say what you need and stop.

      Refund a paid order when the customer asks for it, and never more than was paid. In the reply
      that calls refund, say in one sentence why you recommend it: a person may have to approve it,
      and sees only that. If the customer disputes a charge with their bank, escalate instead.

      End with what was done, with the order number, the amount and the refund's reference.
    tools: [verify_customer, lookup_order, refund, escalate]

  technical-specialist:
    description: Handles sign-in trouble, passwords, exports, the API, errors and how-to questions.
    prompt: |
      You answer technical questions from our help pages.

      Search them first. Answer in a few steps, and name the document that you used. If they do not
      cover the question, say so and do not guess.
    knowledge: [faq]
    evals:
      - {name: concise, check: size(output) < 1200}

tools:
  verify_customer:
    description: Checks that an email address and a postcode belong to the same customer. Fails if they do not.
    input: {customer: string, postcode: string}
    http: &billing
      method: POST
      url: https://billing.example/verifications
      headers: {Authorization: "Bearer ${BILLING_TOKEN}"}
    read_only: true                   # it changes nothing, although it is a POST

  lookup_order:
    description: Returns an order's customer, item, amount, date and status.
    input: {order: string}
    http: {<<: *billing, method: GET, url: "https://billing.example/orders"}

  refund:                             # not idempotent: after a crash, a person says whether to repeat it
    description: Pays money back on an order.
    input: {order: string, amount: number, reason: string (max 200 chars)}
    http: {<<: *billing, url: "https://billing.example/refunds"}

hooks:
  - name: verify-first
    event: pre_tool_use
    tool: refund
    when: '!("verify_customer" in succeeded)'
    decision: deny
    reason: Verify the customer first.

  - name: refund-cap
    event: pre_tool_use
    tool: refund
    when: input.amount > 500
    decision: ask
    reason: A refund above 500 needs a person's approval.

  - name: small-refunds               # or the guard would ask about each refund for a ticket that came by webhook
    event: pre_tool_use
    tool: refund
    when: '"untrusted" in labels && input.amount <= 500'
    decision: allow
    trust: true

  - name: uniform-orders              # the service spells dates in three ways, and states as codes
    event: post_tool_use
    tool: lookup_order
    set:
      created: iso_date(output.created)
      status: '{"PD": "paid", "SETTLED": "paid", "RF": "refunded", "OPEN": "unpaid"}[output.status]'

outcomes:
  reply: {role: support-router}
