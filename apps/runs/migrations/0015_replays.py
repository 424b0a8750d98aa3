import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import apps.core.clock
import apps.core.verbatim


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0010_draft_contracts"),
        ("runs", "0014_mark_earlier_runs"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="original",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="replayed_as",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="copied_from",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="live",
            field=models.BooleanField(null=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="mode",
            field=models.CharField(
                choices=[("real", "Real"), ("trial", "Trial"), ("replay", "Replay")], default="real", max_length=10
            ),
        ),
        migrations.CreateModel(
            name="Replay",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("recorded_definition", apps.core.verbatim.VerbatimJSONField()),
                ("later_definition", apps.core.verbatim.VerbatimJSONField(null=True)),
                ("definition", apps.core.verbatim.VerbatimJSONField()),
                ("results", apps.core.verbatim.VerbatimJSONField(default=dict)),
                ("evals", apps.core.verbatim.VerbatimJSONField(default=dict)),
                ("created_at", models.DateTimeField(default=apps.core.clock.now)),
                ("contract_versions", models.ManyToManyField(related_name="replays", to="fleets.contractversion")),
                (
                    "fleet",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="replays", to="fleets.fleet"
                    ),
                ),
                (
                    "original",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="replays", to="runs.run"
                    ),
                ),
                ("role_versions", models.ManyToManyField(related_name="replays", to="fleets.roleversion")),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="replay",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runs",
                to="runs.replay",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("replay__isnull", False)), fields=["replay"], name="run_by_replay"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("original__isnull", False)), fields=["original"], name="run_by_original"
            ),
        ),
    ]
