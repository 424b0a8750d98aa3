from django.db import models

from apps.core import clock


class Entry(models.Model):
    name = models.CharField(primary_key=True, max_length=200)
    label = models.TextField()  # what people call it, for when it has to be set again
    token = models.TextField()  # the value, encrypted
    set_at = models.DateTimeField(default=clock.now)
    set_by = models.TextField(blank=True)
