from django.apps.registry import Apps
from django.db import migrations
from django.db.models import OuterRef


def find_inviters(apps: Apps, schema_editor: object) -> None:
    inviter = apps.get_model("accounts", "User").objects.filter(email=OuterRef("passed_on_by"))
    apps.get_model("accounts", "OneTimeLink").objects.exclude(passed_on_by="").update(shown_to=inviter.values("pk"))


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_whose_link")]

    operations = [migrations.RunPython(find_inviters, migrations.RunPython.noop)]
