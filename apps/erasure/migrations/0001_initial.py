import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import apps.core.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleets", "0010_draft_contracts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("searching", "Searching"),
                            ("found", "Searched, and nothing changed"),
                            ("erasing", "Erasing"),
                            ("erased", "Erased"),
                            ("failed", "Failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("sealed_text", models.TextField(blank=True)),
                ("progress", models.JSONField(default=dict)),
                ("error", models.TextField(blank=True)),
                ("requested_by", models.CharField(max_length=254)),
                ("created_at", models.DateTimeField(default=apps.core.clock.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("attempt", models.PositiveIntegerField(default=0)),
                (
                    "fleet",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="erasures", to="fleets.fleet"
                    ),
                ),
                (
                    "requested_by_account",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="erasure_due")
                ],
            },
        ),
    ]
