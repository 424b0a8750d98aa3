from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0012_confinement"),
    ]

    operations = [
        migrations.AddField(
            model_name="fleet",
            name="deleted_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
    ]
