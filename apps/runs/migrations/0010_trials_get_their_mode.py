from django.db import migrations


class Migration(migrations.Migration):
    """On its own, since PostgreSQL cannot alter a table in the transaction that updated its rows."""

    dependencies = [("runs", "0009_mode")]

    operations = [
        migrations.RunSQL(
            "UPDATE runs_run SET mode = 'trial' WHERE trial",
            reverse_sql="UPDATE runs_run SET trial = (mode = 'trial')",
        ),
    ]
