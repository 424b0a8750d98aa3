# Three agents in a program of their own, which sends its traces to this fleet. See docs/opentelemetry.md.
fleet: supplier-news
description: A weekly note on what suppliers have announced. Its agents run elsewhere, and fleetdash watches them.

roles:
  researcher: {observed: true, description: Searches the news for each supplier.}
  analyst: {observed: true, description: Says what each item means for purchasing.}
  writer:
    observed: true
    description: Writes the note.
    evals:
      - {name: too long, check: size(output) < 3000}

handoffs:
  - {handoff: news, producer: researcher, consumer: analyst, schema: {items: [{supplier: string, headline: string}]}}

outcomes:
  note: {role: writer, expect: size(output) > 100}
