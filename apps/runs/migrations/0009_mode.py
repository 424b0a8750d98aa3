from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_inputs_are_handoffs")]

    operations = [
        migrations.AddField(
            model_name="run",
            name="mode",
            field=models.CharField(choices=[("real", "Real"), ("trial", "Trial")], default="real", max_length=10),
        ),
    ]
