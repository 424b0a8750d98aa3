from django.db import models

from apps.core import clock


class Submission(models.Model):
    """A form that was sent. Neither its id nor its result can be read without that form."""

    id = models.CharField(primary_key=True, max_length=64)  # a keyed digest of what was sent
    finished = models.BooleanField(default=False)
    result = models.TextField(blank=True)  # encrypted, and empty once it has expired
    created_at = models.DateTimeField(default=clock.now, db_index=True)
