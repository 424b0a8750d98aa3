from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0009_fleets_get_their_title"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="contractversion",
            name="one_contract_version",
        ),
        migrations.AddField(
            model_name="contractversion",
            name="draft",
            field=models.BooleanField(default=False),
        ),
        migrations.AddConstraint(
            model_name="contractversion",
            constraint=models.UniqueConstraint(
                condition=models.Q(("draft", False)), fields=("contract", "number"), name="one_contract_version"
            ),
        ),
    ]
