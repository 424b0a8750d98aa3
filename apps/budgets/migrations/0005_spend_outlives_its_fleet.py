from typing import Any

from django.db import migrations, models


def drop_spend_of_deleted_fleets(apps: Any, editor: Any) -> None:
    apps.get_model("budgets", "Spend").objects.filter(fleet=None).delete()


class Migration(migrations.Migration):
    dependencies = [("budgets", "0004_spend_keeps_its_mode"), ("fleets", "0010_draft_contracts")]

    operations = [
        migrations.AlterField(
            model_name="spend",
            name="fleet",
            field=models.ForeignKey(
                db_index=False, null=True, on_delete=models.SET_NULL, related_name="spend", to="fleets.fleet"
            ),
        ),
        migrations.AlterField(
            model_name="spend",
            name="role",
            field=models.ForeignKey(null=True, on_delete=models.SET_NULL, related_name="spend", to="fleets.role"),
        ),
        migrations.RunPython(migrations.RunPython.noop, drop_spend_of_deleted_fleets),
    ]
