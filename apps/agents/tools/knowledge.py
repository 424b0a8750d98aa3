"""`search_knowledge`."""

from collections.abc import Iterator

from apps.agents.tools.base import Call, Offer, Result, Tool, from_outside, object_schema, text_field
from apps.knowledge.search import search
from apps.runs.labels import Label, SourceKind
from apps.runs.lease import Lease
from apps.runs.states import Origin


class SearchKnowledge(Tool):
    kind = "search_knowledge"
    origin = Origin.KNOWLEDGE

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        if collections := lease.run.role_version.spec.knowledge:
            description = (
                f"Searches the documents in {', '.join(collections)} and returns the best passages. "
                "Name the document and page of whatever you use."
            )
            schema = object_schema({"query": text_field("Words that the passage would contain.")})
            yield Offer(cls.kind, cls.kind, description, schema, collections)

    @property
    def read_only(self) -> bool:
        return True

    def begin(self, call: Call) -> Result:
        hits = search(call.run.fleet, self.offer.config, call.input["query"])
        marked = {name for spec in call.run.fleet_specs for name, it in spec.knowledge.items() if it.confidential}
        for name in sorted(marked.intersection(hit.source.partition("/")[0] for hit in hits)):
            call.is_source_of(Label.CONFIDENTIAL, SourceKind.COLLECTION, name)
        passages = [
            {"content": from_outside(hit.content), "source": hit.source, "document": hit.document, "page": hit.page}
            for hit in hits
        ]
        return self.result(call, {"passages": passages})
