from django.db import migrations, models


class Migration(migrations.Migration):
    """On PostgreSQL, dropping a column's own index also drops a partial unique index on that column alone."""

    dependencies = [("alerts", "0002_indexes_for_what_stands")]

    operations = [
        migrations.RemoveConstraint("incident", "one_open_incident_a_cause"),
        migrations.AddConstraint(
            "incident",
            models.UniqueConstraint(
                fields=["cause"], condition=models.Q(closed_at=None), name="one_open_incident_a_cause"
            ),
        ),
    ]
