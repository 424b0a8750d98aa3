"""The kinds of value that a fleet file holds."""

from datetime import timedelta
from typing import Annotated

Duration = Annotated[timedelta, ...]
OneOrMany = Annotated[list[str], ...]
