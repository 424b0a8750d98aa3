import json

from django.core.files.uploadedfile import SimpleUploadedFile

from apps.fleets import tokens
from tests.support.crew import TESTER
from tests.support.outside import calls, says, tool


def test_an_upload_keeps_the_readable_files_and_a_role_finds_only_its_own(client, api, crew, outside):
    search = calls(tool("search_knowledge", query="When are orders refunded?"))
    fleet = crew.apply({"a": outside.role("a", search, says("Ok."), knowledge=["faq"])})
    headers = {"Authorization": f"Bearer {tokens.create_token('t', access='own', fleet=fleet, actor=TESTER)[1]}"}

    def upload(collection, *files):
        data = {"files": [SimpleUploadedFile(*file) for file in files]}
        return client.post(f"/api/v1/fleets/crew/knowledge/{collection}", data, headers=headers)

    good, bad = upload("faq", ("help.md", b"# Refunds\nWithin 14 days."), ("scan.pdf", b"not a PDF")).json()["files"]
    assert (good["stored"], bad["stored"], bool(bad["refusal"])) == (True, False, True)
    upload("internal", ("secret.txt", b"Refunds for orders are refunded at once."))
    assert upload("faq", *[(f"{n}.txt", b"x") for n in range(101)]).status_code == 413

    crew.run("a")
    [passage] = json.loads(outside.requests["a"][-1].results[0]["content"])["passages"]
    assert ("Within 14 days." in passage["content"], passage["document"], passage["page"]) == (True, "help.md", None)
    assert api("DELETE", "F/knowledge/faq/help.md").status_code == 204
    assert api("GET", "F/knowledge/faq").json()["items"] == []


def test_an_upload_that_cannot_be_read_is_the_callers_fault(client, crew, outside):
    fleet = crew.apply({"a": outside.role("a")})
    headers = {"Authorization": f"Bearer {tokens.create_token('t', access='own', fleet=fleet, actor=TESTER)[1]}"}
    response = client.generic("POST", "/api/v1/fleets/crew/knowledge/faq", "x", "multipart/form-data", headers=headers)
    assert (response.status_code, "boundary" in response.json()["detail"]) == (400, True)
