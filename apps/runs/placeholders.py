from zoneinfo import ZoneInfo

from apps.runs.models import Run


def expand(text: str, run: Run) -> str:
    """Fills in {week} and {date}, in the fleet's zone, from when the run's chain began. Other braces stay."""
    if "{" not in text:
        return text
    day = run.triggered_at.astimezone(ZoneInfo(run.fleet_spec.timezone)).date()
    year, week, _ = day.isocalendar()
    return text.replace("{week}", f"{year}-W{week:02}").replace("{date}", day.isoformat())
