from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0004_slack_channel"),
        ("runs", "0012_account"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="delivered_again",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="follow_up_again_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="follow_up_errors",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="run",
            name="follow_up_tries",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="unsent",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("follow_up_again_at__isnull", False)),
                fields=["follow_up_again_at"],
                name="run_to_follow_up",
            ),
        ),
    ]
