from decimal import Decimal
from typing import Any

from django.core.validators import MinValueValidator
from django.db import models


class ModelList(models.Model):
    """The API's list of models, as a worker last got it. There is at most one row."""

    source = models.CharField(max_length=32)  # a digest of the address and the key that were used
    limits = models.TextField(default="{}")  # JSON, by model id; text, so that a turn need not parse it again
    fetched_at = models.DateTimeField(null=True)
    tried_at = models.DateTimeField()
    problem = models.TextField(blank=True)  # why the last try gave no list


def _dollars(label: str, **options: Any) -> "models.DecimalField[Any, Any]":
    return models.DecimalField(
        label, max_digits=10, decimal_places=4, validators=[MinValueValidator(Decimal())], **options
    )


class ModelPrice(models.Model):
    """A price that an administrator entered. Its fields are those of `prices.Price`."""

    model = models.CharField(max_length=200, unique=True)
    input = _dollars("input")
    output = _dollars("output")
    cache_read = _dollars("cache read", null=True, blank=True)
    cache_write_5m = _dollars("cache write, 5 minutes", null=True, blank=True)
    cache_write_1h = _dollars("cache write, 1 hour", null=True, blank=True)
    web_searches = _dollars("web searches", null=True, blank=True)

    class Meta:
        verbose_name = "price"

    def __str__(self) -> str:
        return self.model
