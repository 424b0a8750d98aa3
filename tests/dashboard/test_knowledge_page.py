from django.core.files.uploadedfile import SimpleUploadedFile

from apps.knowledge.models import Document
from tests.support.pages import MARKUP, post, shows_as_text, sign_in_as_viewer

PAGE = "/fleets/crew/knowledge/"
REFUNDS = {"refunds.txt": f"Refunds take five days. {MARKUP}".encode()}


def upload(client, files, collection="faq"):
    sent = [SimpleUploadedFile(name, content) for name, content in files.items()]
    return post(client, f"{PAGE}upload/", PAGE, collection=collection, files=sent)


def test_a_collection_that_a_role_names_shows_before_it_has_documents(office, client):
    html = client.get(PAGE).text
    assert "No documents yet" in html
    assert ">writer</a>" in html.split("Used by")[1]


def test_each_refusal_has_its_reason_and_the_rest_is_kept(office, client):
    html = upload(client, REFUNDS | {"logo.png": b"PNG", "blank.md": b""})
    assert all(text in html for text in ("Added", "Only Markdown", "The file is empty"))
    assert Document.objects.get().name == "refunds.txt"
    assert "Your upload" not in client.get(PAGE).text
    assert "Replaced" in upload(client, REFUNDS)


def test_an_upload_needs_files_and_a_good_name(office, client):
    assert "Choose at least one file." in upload(client, {})
    assert "is not a collection" in upload(client, REFUNDS, "my faq")


def test_a_search_shows_passages_of_the_chosen_collection(office, client):
    upload(client, REFUNDS, "policies")
    assert shows_as_text(client.get(PAGE, {"q": "refund"}).text)
    assert "No passage has" in client.get(PAGE, {"q": "refund", "collection": "faq"}).text


def test_removing_the_last_document_leaves_its_collection(office, client):
    upload(client, REFUNDS, "policies")
    html = post(client, f"{PAGE}remove/", f"{PAGE}?collection=policies", collection="policies", document="refunds.txt")
    assert ("is removed" in html, "was left out" in html, Document.objects.exists()) == (True, False, False)


def test_a_viewer_can_search_but_change_nothing(office, client):
    upload(client, REFUNDS)
    sign_in_as_viewer(client, office.crew.fleet)
    html = client.get(PAGE, {"q": "refund"}).text
    assert [text in html for text in ("five days", "upload/", "remove/")] == [True, False, False]
    assert {client.post(PAGE + end).status_code for end in ("upload/", "remove/")} == {403}


def test_a_hundred_files_are_taken_and_one_more_is_refused_in_words(office, client):
    files = [SimpleUploadedFile(f"{number}.txt", b"Some text.") for number in range(101)]
    refused = client.post(f"{PAGE}upload/", {"collection": "faq", "files": files})
    assert (refused.status_code, Document.objects.count()) == (413, 0)
    assert "at most 100 files at a time" in refused.text
    upload(client, {f"{number}.txt": b"Some text." for number in range(100)})
    assert Document.objects.count() == 100
