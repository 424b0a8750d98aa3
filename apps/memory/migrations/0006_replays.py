import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0010_draft_contracts"),
        ("memory", "0005_how_a_page_was_read"),
        ("runs", "0015_replays"),
    ]

    operations = [
        migrations.AddField(
            model_name="event",
            name="replay",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="runs.replay",
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="replay",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="memory_writes",
                to="runs.replay",
            ),
        ),
        migrations.AlterField(
            model_name="version",
            name="state",
            field=models.CharField(
                choices=[
                    ("staged", "Staged"),
                    ("published", "Published"),
                    ("rolled_back", "Rolled Back"),
                    ("replayed", "Replayed"),
                ],
                default="staged",
                max_length=12,
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("replay__isnull", False)), fields=["replay"], name="memory_event_by_replay"
            ),
        ),
        migrations.AddIndex(
            model_name="version",
            index=models.Index(
                condition=models.Q(("replay__isnull", False)), fields=["replay", "key"], name="version_by_replay"
            ),
        ),
    ]
