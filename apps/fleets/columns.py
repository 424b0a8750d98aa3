import json
from typing import Any

from django.db import models


class OrderedJSONField(models.JSONField):
    """JSON kept as text, because PostgreSQL's jsonb sorts keys and an author's order of roles and fields matters.

    Queries cannot look inside it.
    """

    def db_type(self, connection: Any) -> str:
        return "text"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        return value if hasattr(value, "as_sql") else json.dumps(value, ensure_ascii=False)
