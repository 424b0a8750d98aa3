from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("fleets", "0008_title_and_archiving")]

    operations = [migrations.RunSQL("UPDATE fleets_fleet SET title = slug", migrations.RunSQL.noop)]
