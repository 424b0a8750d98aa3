from apps.accounts.models import AuditEntry
from apps.diagnosis import verdicts
from apps.diagnosis.models import StoredVerdicts
from tests.confidential.conftest import SECRET
from tests.support.newsroom import texts


def test_a_stored_verdict_tells_each_reader_what_the_chain_would(bank, crew):
    bank.apply()
    crew.run("scan")
    browsers = [bank.browser("viewer"), bank.browser("owner")]

    def told():
        return [texts(browser.get("/"), ".fleet-card li p") for browser in browsers]

    StoredVerdicts.objects.all().delete()
    for_the_viewer, for_the_owner = told()
    AuditEntry.objects.filter(action="confidential.read").delete()
    verdicts.store_changed()
    row = StoredVerdicts.objects.get()

    assert told() == [for_the_viewer, for_the_owner]
    assert for_the_viewer != for_the_owner
    assert for_the_viewer[0].startswith(row.outcomes[0]["headline"])
    assert SECRET not in str(row.outcomes)
    assert AuditEntry.objects.get(action="confidential.read").actor == "owner@example.com"
