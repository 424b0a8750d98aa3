from django.db import models

from apps.core import clock


class Listener(models.Model):
    """A process that keeps a Socket Mode connection, as it last reported."""

    name = models.CharField(max_length=200, unique=True)
    error = models.TextField(blank=True)  # none: it is connected
    seen_at = models.DateTimeField(default=clock.now)


class LastMention(models.Model):
    """When the app was last mentioned in a channel, also in one where no role answers."""

    channel = models.CharField(max_length=64, unique=True)
    at = models.DateTimeField(default=clock.now)
