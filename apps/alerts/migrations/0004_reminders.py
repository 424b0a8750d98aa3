from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0003_account"),
    ]

    operations = [
        migrations.AddField(
            model_name="incident",
            name="reminders",
            field=models.PositiveIntegerField(default=0),
        ),
    ]
