import json
from typing import Any

from django.db import models


class VerbatimJSONField(models.Field):
    """JSON kept as text, so queries cannot look inside it.

    PostgreSQL's jsonb sorts keys, which would reorder an author's roles and fields, and miss the prompt cache.
    """

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)
