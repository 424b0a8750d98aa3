from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Exists, F, OuterRef


def mark_deliveries(apps: Apps, schema_editor: object) -> None:
    runs = apps.get_model("runs", "Run").objects
    answers = apps.get_model("outbox", "Message").objects.filter(purpose__in=("delivery", "reply"))
    runs.filter(id__in=answers.exclude(status="sent").exclude(error="").values("run")).update(unsent=True)
    passed = apps.get_model("handoffs", "Handoff").objects.filter(status__in=("delivered", "held"))
    runs.filter(id__in=passed.values("producer_run")).exclude(status="succeeded").update(delivered_again=True)


def count_overlooked_failures(apps: Apps, schema_editor: object) -> None:
    """A call with another input used to make good a failed one. Counting twice adds nothing."""
    runs, calls = apps.get_model("runs", "Run").objects, apps.get_model("runs", "ToolCall").objects
    same = calls.filter(run=OuterRef("run"), request_digest=OuterRef("request_digest"), id__gt=OuterRef("id"))
    lasting = calls.filter(~Exists(same), subject="").exclude(fault__in=("", "bad_call"))
    overlooked = runs.filter(status="succeeded", unrecovered=0, id__in=lasting.values("run"))
    for run_id, ancestor_ids in list(overlooked.values_list("id", "ancestor_ids")):
        count = lasting.filter(run=run_id).count()
        runs.filter(id__in=[run_id, *ancestor_ids], status="succeeded").update(unrecovered=F("unrecovered") + count)


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0013_what_became_of_the_answer"),
        ("outbox", "0004_notice"),
        ("handoffs", "0004_expiry"),
    ]

    operations = [
        migrations.RunPython(mark_deliveries, migrations.RunPython.noop),
        migrations.RunPython(count_overlooked_failures, migrations.RunPython.noop),
    ]
