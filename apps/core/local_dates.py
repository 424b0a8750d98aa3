"""Grouping rows by their day in a time zone."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from django.db.models.functions import TruncDate


class LocalDate(TruncDate):
    """`TruncDate` for moments from `since` to `until`.

    On SQLite, Django calls into Python for every row. Knowing the period, this tells SQLite the zone's offsets instead.
    """

    def __init__(self, column: str, zone: tzinfo, since: datetime, until: datetime) -> None:
        super().__init__(column, tzinfo=zone)
        self.first, self.last = since.astimezone(zone).date(), until.astimezone(zone).date()

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, list[Any]]:
        column, _no_parameters = compiler.compile(self.lhs)
        shifted = f"date(substr({column}, 1, 19), %s)"  # SQLite would round 23:59:59.9999 up to the next day
        stored = connection.ops.adapt_datetimefield_value
        cases, parameters = "", []
        for number in range(self.first.toordinal(), self.last.toordinal() + 1):
            start, end = self._midnight(number), self._midnight(number + 1)
            if start.utcoffset() != end.utcoffset():  # the clocks change on this day
                cases += f"WHEN {column} < %s THEN {shifted} WHEN {column} < %s THEN %s "
                parameters += [stored(start), _shift(start), stored(end), start.date().isoformat()]
        parameters.append(_shift(self._midnight(self.last.toordinal() + 1)))
        return f"CASE {cases}ELSE {shifted} END" if cases else shifted, parameters

    def _midnight(self, ordinal: int) -> datetime:
        return datetime.combine(date.fromordinal(ordinal), time.min, self.tzinfo)


def _shift(moment: datetime) -> str:
    return f"{(moment.utcoffset() or timedelta()).total_seconds()} seconds"
