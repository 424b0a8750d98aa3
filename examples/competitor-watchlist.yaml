# Three roles, one outcome: a briefing every Monday on what competitors changed.
#
#   scan ── watchlist-findings ──▶ writer ──▶ briefing
#     └──▶ shared memory (findings, raw diffs) ──▶ responder ◀── questions
#
# The sites are made up, and exist only in `fleetdash demo`. Put your own under `sources`.

fleet: competitor-watchlist
description: Watches competitors' sites, writes a weekly briefing, and answers questions about it.
timezone: Europe/Berlin               # for the schedule, and for {week}
# owner: you@example.com              # is told when the briefing is missing or empty, and why

limits:
  max_parallel_runs: 3
  max_parallel_runs_per_role: 2       # so that a rush of questions leaves a slot for the scan
  queue_timeout: 20s                  # whoever has waited this long is told to ask again

budgets:
  - {usd: 20, per: month}

retention:
  payloads: 90d   # a weekly fleet is compared across weeks

roles:
  competitor-watchlist-scan:
    description: Finds what changed on competitors' sites.
    prompt: |
      You watch our competitors' sites for the marketing team.

      Call watch_page once for each source, all in the same reply. Make one finding for each site
      where something changed that a customer would notice: a price, a plan, a feature, an article or
      the main message. Quote old and new figures exactly. A finding's raw_diff_ref is the memory key
      that watch_page gave you for that site.

      A first visit and an unchanged page give no finding. If a site cannot be read, do not try it
      again and do not guess what it says.

      Store {"findings": [...], "unreachable": [...]} under watchlist/findings/{week}, then hand the
      findings over, also when there are none. End with one line on how many sites you read.
    sources:
      - https://acme.example/pricing
      - https://bolt.example/pricing
      - https://cirrus.example/changelog
      - https://dynamo.example/blog
      - https://ember.example/
      - https://fathom.example/pricing
      - https://gable.example/changelog
      - https://halo.example/blog
    tools: [watch_page]
    memory: {write: [watchlist]}      # watch_page keeps its raw diffs under watchlist/diffs/
    triggers: [{cron: "0 9 * * MON"}]

  competitive-briefing-writer:
    description: Turns the week's findings into a briefing for the marketing team.
    prompt: |
      Write the competitive briefing for {week} in Markdown, for colleagues who have two minutes.

      First read each finding's raw diff from memory (its raw_diff_ref), and report only what a diff
      confirms. Open with the change that matters most; prices come first. Then give each competitor
      a heading, the change with its exact figures, a link to the evidence, and what it means for us.

      If there are no findings, or none is confirmed, say so in one sentence and write nothing else.
    memory: {read: [watchlist]}
    # deliver: [{slack: C0123456}]    # or {email: ADDRESS}, {webhook: URL}
    evals:                            # scored after each run, for each version of the prompt
      - {name: too long, check: size(output) < 1200}
      - {name: links its evidence, check: 'size(output) <= 200 || output.contains("https://")'}
      - {name: grounded, judge: Every change that the briefing reports is one of the findings.}

  slack-question-responder:
    description: Answers questions about competitors from what the scan stored.
    prompt: |
      Answer colleagues' questions about our competitors from shared memory. It is now {week}.

      Each week's findings are under watchlist/findings/, and the raw diffs under watchlist/diffs/.
      List the keys, and read the newest that fit the question. When someone asks what exactly
      changed, read the raw diff and quote the old and the new lines.

      Keep it to a few lines, and name the week and the page. If memory does not hold the answer,
      say so.
    memory: {read: [watchlist]}       # it has no tool to fetch with, so no research is paid for twice
    timeout: 2m
    # triggers: [{slack: C0123456}]   # answers mentions in this channel; without it, ask on the chat page

handoffs:
  - handoff: watchlist-findings       # the writer starts only on a payload that fits this schema
    producer: competitor-watchlist-scan
    consumer: competitive-briefing-writer
    schema:
      findings:
        - domain: string
          change_type: enum[blog, pricing, changelog, ui]
          summary: string (max 200 chars)
          evidence_url: url
          raw_diff_ref: storage-key   # must be a key that exists in memory

memory:
  watchlist: {ttl: 90d, max_entries: 10000}

outcomes:
  briefing:
    role: competitive-briefing-writer
    due: "30 9 * * MON"               # after this it counts as missing
    expect: size(output) > 200        # anything shorter counts as empty
