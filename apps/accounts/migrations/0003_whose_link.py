import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_links_and_attempts")]

    operations = [
        migrations.RenameField(model_name="onetimelink", old_name="passed_on_in", new_name="fleet"),
        migrations.AddField(
            model_name="onetimelink",
            name="shown_to",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
    ]
