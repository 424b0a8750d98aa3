from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("runs", "0010_trials_get_their_mode")]

    operations = [migrations.RemoveField(model_name="run", name="trial")]
