from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("fleets", "0010_draft_contracts")]

    operations = [
        migrations.AddField(
            model_name="fleet",
            name="holds_confidential",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
