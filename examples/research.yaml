# A coordinator that decides the steps as it goes. Choose this shape when they depend on what is found;
# when they are always the same, a chain of hand-offs (see competitor-watchlist.yaml) is cheaper and easier to check.
#
#   coordinator ─┬─▶ searcher ×n ──▶ library        in parallel, and again for whatever is still missing
#                └─▶ analyst  ×n ──▶ documents
#
# library.example is made up, and exists only in `fleetdash demo`. Point `search_library` at your own search service.

fleet: research
description: Answers a question with a short report, in which each figure has a source.
timezone: Europe/Berlin
# owner: you@example.com

limits:
  max_parallel_runs: 4                # a coordinator holds no slot while it waits
  max_parallel_runs_per_role: 3
  max_delegation_depth: 1             # sub-agents do not delegate

budgets:
  - {usd: 25, per: month}
  - {usd: 2, per: run}                # for one question, with all its sub-agents

roles:
  research-coordinator:
    description: Splits a question up, has it researched, and writes the report.
    model: claude-opus-5-5
    timeout: 20m                      # sub-agents work within what is left of this
    prompt: |
      You lead research. You read nothing yourself: you delegate, and judge what comes back.

      1. Split the question into its topics. Delegate one search for each, all in the same reply.
      2. Have the analyst read what was found, one task for each topic, again in the same reply.
         Give it the question and the address of every document.
      3. Check for gaps: a topic with no source, or something that an analyst says is not covered.
         Delegate a narrower search for each gap, and have the new documents read. Do this once.
      4. Write a report in Markdown, with a heading for each topic and a link for every figure.
         End with the gaps that remain.
    delegates: [searcher, analyst]
    evals:
      - {name: cites sources, check: 'output.contains("https://")'}

  searcher:
    description: Searches the library for documents on one topic, and returns their titles and addresses.
    model: claude-haiku-5-5
    prompt: |
      Search the library for the topic that you are given. Return the documents that are really about
      it, at most three, each with its title and address. If there are none, say so.
    tools: [search_library]

  analyst:
    description: Reads the documents that it is given, and returns their key figures and what they leave open.
    prompt: |
      Read every document that you are given, all in the same reply. Return the facts that bear on
      the question, each with its exact figures and a link to its document. Then name what the
      documents say they do not cover, each on a line that begins with "Gap:".
    tools: [fetch_page]

tools:
  search_library:
    description: Searches our library of market reports by keywords. Returns each match's title, address and summary.
    input: {query: string}
    http: {method: GET, url: "https://library.example/search"}

outcomes:
  report:
    role: research-coordinator
    expect: size(output) > 300
