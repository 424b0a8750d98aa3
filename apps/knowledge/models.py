from django.db import models

from apps.core import clock
from apps.fleets.models import Fleet


class Collection(models.Model):
    """Documents that roles search together. It exists while it holds any."""

    fleet = models.ForeignKey(Fleet, models.CASCADE, related_name="collections")
    name = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["fleet", "name"], name="one_collection_for_each_name")]

    def __str__(self) -> str:
        return self.name


class Document(models.Model):
    """An uploaded file. Its text is kept, as passages; the file itself is not."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="documents")
    name = models.CharField(max_length=255)
    size = models.PositiveIntegerField()  # of the file, in bytes
    uploaded_by = models.CharField(max_length=254)
    uploaded_at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["collection", "name"], name="one_document_for_each_name")]

    def __str__(self) -> str:
        return self.name


class Passage(models.Model):
    """What a search returns. Rows are only inserted and deleted.

    The full-text index has a migration of its own. SQLite drops its triggers whenever a migration rebuilds this table.
    """

    document = models.ForeignKey(Document, models.CASCADE, related_name="passages")
    heading = models.TextField(blank=True)
    page = models.PositiveIntegerField(null=True)
    content = models.TextField()
    # What the index reads: split and stemmed by us, so that neither the database nor its locale decides what a word is.
    heading_words = models.TextField(blank=True)
    content_words = models.TextField(blank=True)
