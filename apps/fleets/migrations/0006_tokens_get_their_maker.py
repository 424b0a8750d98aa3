from django.apps.registry import Apps
from django.db import migrations


def find_makers(apps: Apps, schema_editor: object) -> None:
    """The audit log names the account that made a token in the browser, and the token's prefix."""
    made = apps.get_model("accounts", "AuditEntry").objects.filter(action="token.create", user__isnull=False)
    for token in apps.get_model("fleets", "ApiToken").objects.filter(maker=None):
        if entry := made.filter(subject=f"{token.name} ({token.prefix}…, {token.access})").first():
            token.maker_id = entry.user_id
            token.save(update_fields=["maker"])


class Migration(migrations.Migration):
    dependencies = [("fleets", "0005_token_maker"), ("accounts", "0002_links_and_attempts")]

    operations = [migrations.RunPython(find_makers, migrations.RunPython.noop)]
