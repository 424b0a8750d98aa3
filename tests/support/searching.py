"""Replies in which the model's service searches the web."""

from tests.support.outside import Raw

PAGE = {"title": "Acme pricing", "url": "https://acme.example/pricing"}
CITATION = {
    "type": "web_search_result_location",
    "cited_text": "Pro is $59 a month.",
    "encrypted_index": "aQ==",
    **PAGE,
}
CITED = [{"type": "text", "text": "Pro costs "}, {"type": "text", "text": "$59.", "citations": [CITATION]}]


def search(query="acme prices"):
    return {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": query}}


def found(error_code=None):
    pages = [{"type": "web_search_result", "encrypted_content": "c2VjcmV0", **PAGE}]
    error = {"type": "web_search_tool_result_error", "error_code": error_code}
    return {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": error if error_code else pages}


def searched(*content, stop_reason="end_turn", searches=1, input_tokens=100):
    usage = {"input_tokens": input_tokens, "output_tokens": 10, "server_tool_use": {"web_search_requests": searches}}
    return Raw({"content": list(content), "stop_reason": stop_reason, "usage": usage})
