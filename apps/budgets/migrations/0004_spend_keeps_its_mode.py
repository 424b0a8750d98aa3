from typing import Any

from django.db import migrations, models


def mark_trials(apps: Any, editor: Any) -> None:
    apps.get_model("budgets", "Spend").objects.filter(run__mode="trial").update(mode="trial")


class Migration(migrations.Migration):
    dependencies = [("budgets", "0003_search_purpose"), ("runs", "0011_remove_trial")]

    operations = [
        migrations.AddField(
            model_name="spend",
            name="mode",
            field=models.CharField(db_default="real", default="real", max_length=10),
        ),
        migrations.RunPython(mark_trials, migrations.RunPython.noop),
    ]
