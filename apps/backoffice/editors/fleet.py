"""The editors of a fleet's own settings, one for each tab."""

from typing import Any, ClassVar

from django import forms

from apps.agents import recent_calls
from apps.backoffice.editors.base import Editor
from apps.backoffice.editors.destinations import DestinationRow
from apps.backoffice.editors.fields import Approvers, Line, Name, Names, Text, Ticks, When, Zone
from apps.backoffice.editors.parts import RowForm, Section, SectionForm
from apps.core.errors import Refused
from apps.fleets.checks import expression_trials
from apps.fleets.problems import Path
from apps.fleets.spec import FleetSpec, HookSpec
from apps.fleets.validation import parse_file
from apps.fleets.writer import to_yaml


class General(SectionForm):
    # The key `title`, spelled so that it does not hide the heading of the form.
    title__ = Line(label="Title", max_length=100, help_text="What pages call the fleet. Its addresses stay.")
    description = Text()
    timezone = Zone(help_text="For schedules, budget periods and the times on its pages.")


class Limits(SectionForm):
    title = "Limits"
    wide = ("limits__busy_reply",)

    limits__max_parallel_runs = forms.IntegerField(label="Runs at once", help_text="More wait in the queue.")
    limits__max_parallel_runs_per_role = forms.IntegerField(label="Runs of one role at once")
    limits__queue_timeout = Line(label="Longest wait in the queue", help_text="For someone who waits: 60s, 5m.")
    limits__approval_timeout = Line(label="Longest wait for an approval", help_text="Such as 2h or 3d.")
    limits__max_delegation_depth = forms.IntegerField(label="Levels of sub-agents")
    limits__busy_reply = Text(label="Reply to someone who waited too long", rows=1)


class Retention(SectionForm):
    title = "How long history is kept"
    hint = "What is older is deleted for good, within minutes of saving. Spend totals always stay."

    retention__payloads = Line(label="Messages and payloads", help_text="Such as 30d.")
    retention__runs = Line(label="Runs, and the answers of outcomes", help_text="Such as 400d.")


class BudgetRow(RowForm):
    title, key, noun = "Budgets", "budgets", "budget"
    hint = "When one is spent, runs under way get a last turn and new ones do not start."

    amount = forms.FloatField()
    unit = forms.ChoiceField(label="In", choices=[("usd", "dollars"), ("tokens", "tokens")], initial="usd")
    per = forms.ChoiceField(choices=[(per, per) for per in ("run", "day", "week", "month")], initial="month")
    role = forms.ChoiceField(label="For", required=False)

    def prepare(self) -> None:
        self.offer("role", {"": "the whole fleet"} | self.role_choices())

    def read(self, section: Section) -> dict[str, Any]:
        unit = "usd" if "usd" in section else "tokens"
        return super().read(section) | {"unit": unit, "amount": section[unit]}

    def item(self) -> Section:
        typed = self.cleaned_data
        amount = int(typed["amount"]) if typed["amount"].is_integer() else typed["amount"]
        return {typed["unit"]: amount, "per": typed["per"], "role": typed["role"]}

    def field_at(self, path: Path) -> str:
        return super().field_at(path) or "amount"


class Assignments(Text):
    """Lines such as `currency = "CHF"`."""

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return "\n".join(f"{name} = {' '.join(source.splitlines())}" for name, source in value.items())
        return value

    def to_python(self, value: Any) -> Any:
        lines = filter(str.strip, super().to_python(self.prepare_value(value)).splitlines())
        return {name.strip(): source.strip() for name, _, source in (line.partition("=") for line in lines)}

    def validate(self, value: Any) -> None:
        if not all(name and source for name, source in value.items()):
            raise forms.ValidationError('Write a field, =, and its new value on each line: currency = "CHF"')


class HookRow(RowForm):
    title, key, noun = "Hooks", "hooks", "hook"
    hint = "Rules about tool calls that no prompt can talk its way past. They apply at once, also to runs under way."
    wide = ("when", "trust", "reason", "approvers", "set")

    name = Line(required=True, example="refund-cap")
    event = forms.ChoiceField(
        label="Applies",
        choices=[("pre_tool_use", "before the call"), ("post_tool_use", "to its result")],
        initial="pre_tool_use",
    )
    tool = Names(label="Tools", example="every tool")
    decision = forms.ChoiceField(
        required=False, choices=[("", "none"), ("deny", "deny"), ("ask", "ask a person"), ("allow", "allow")]
    )
    python = Line(label="Python hook (optional)")
    when = Text(label="Only if, such as has(input.amount) && input.amount > 500", rows=1, code=True)
    trust = forms.BooleanField(label="Allow it also after the run has read untrusted text", required=False)
    reason = Text(label="Reason that the model and the approver see", rows=1)
    approvers = Approvers()
    set = Assignments(label='Fields to set, such as currency = "CHF"', rows=1, code=True)

    def clean_trust(self) -> bool:
        """The page hides it beside any other decision."""
        return self.cleaned_data["trust"] and self.cleaned_data.get("decision") == "allow"

    def clean(self) -> None:
        """Stricter than for a file, which may be older than this rule: one call that it fails on is enough."""
        if self.errors or not {"event", "tool", "when", "set"} & set(self.changed_data):
            return
        typed = self.cleaned_data
        hook = HookSpec(**{key: typed[key] for key in ("name", "event", "tool", "when", "set")})
        for problem in expression_trials.of_hook(self.spec, hook, recent_calls.covered_by(self.spec, hook)):
            self.blame(problem.path, problem.message)


class Guard(SectionForm):
    title, wide = "The guard", ("guard",)
    hint = (
        "It steps in when a run that has read a page, a search or a webhook's message calls a tool that changes "
        "something, or could send confidential data out, and when a confidential answer goes to a place that is not "
        "marked for it. A poisoned page can still mislead a summary."
    )

    guard = forms.ChoiceField(
        label="What it does then",
        choices=[("ask", "Ask a person"), ("deny", "Refuse"), ("off", "Nothing: the guard is off")],
    )


class Collections(SectionForm):
    title, wide = "Confidential data", ("knowledge",)
    hint = "Mark a tool on its own page, a namespace under Memory, and a destination or a Slack channel on its role."

    knowledge = Ticks(label="Collections that are confidential")

    def prepare(self) -> None:
        searched = sorted({name for role in self.spec.roles.values() for name in role.knowledge})
        self.offer("knowledge", {name: name for name in searched})
        if not self.fields["knowledge"].choices:  # type: ignore[attr-defined]
            self.fields["knowledge"].help_text = "No role searches a collection yet."

    def read(self, section: Section) -> dict[str, Any]:
        return {"knowledge": [name for name, collection in section["knowledge"].items() if collection["confidential"]]}

    def clean_knowledge(self) -> Section:
        return {name: {"confidential": True} for name in self.cleaned_data["knowledge"]}


class NamespaceRow(RowForm):
    title, key, noun, named = "Memory namespaces", "memory", "namespace", True
    hint = "A namespace that is not listed keeps everything. Lowering a limit evicts entries."
    wide = ("confidential",)

    name = Line(required=True, example="watchlist")
    ttl = Line(label="Keep entries for", example="for ever, or such as 90d")
    max_entries = forms.IntegerField(label="Most entries", required=False)
    confidential = forms.BooleanField(label="Its entries are confidential", required=False)

    def clean_ttl(self) -> str:
        typed: str = self.cleaned_data["ttl"]
        return "" if typed.lower() in ("for ever", "forever") else typed


class OutcomeRow(RowForm):
    title, key, noun, named = "Outcomes", "outcomes", "outcome", True
    hint = "What the fleet is for. Its owners are told when one is missing or empty."
    wide = ("due", "expect", "hold", "sourced")

    name = Name(example="briefing")
    role = forms.ChoiceField(label="The answer of")
    due = When(never="At no fixed time")
    expect = Text(label="Counts as empty unless, such as size(output) > 200", rows=1, code=True)
    hold = forms.BooleanField(label="Unless it is good, ask a person before it is sent", required=False)
    sourced = forms.BooleanField(label="It is only good if each figure has a source", required=False)

    def prepare(self) -> None:
        self.offer("role", {"": "Choose a role"} | self.role_choices())


class AlertRow(DestinationRow):
    title, key, noun = "Alerts", "alerts", "destination"
    hint = "Who hears of trouble, besides the owners, who are always told."


class File(SectionForm):
    title = "The whole definition"
    hint = "As the export command prints it."
    wide = ("file",)

    file = Text(label="Fleet file", rows=30, code=True, required=True)

    def read(self, section: Section) -> dict[str, Any]:
        return {"file": to_yaml(section)}

    def clean_file(self) -> Section:
        try:
            return parse_file(self.cleaned_data["file"] + "\n", slug=self.spec.fleet).as_written()
        except Refused as error:
            raise forms.ValidationError(str(error).splitlines()) from error

    def write(self, section: Section) -> None:
        section.clear()
        section.update(self.cleaned_data["file"])


class Tab(Editor):
    keys: ClassVar[tuple[str, ...]]

    def values(self, spec: FleetSpec) -> Section:
        return spec.model_dump(mode="json", exclude_none=True, include=set(self.keys))


class LimitsTab(Tab):
    keys, layout = ("title", "description", "timezone", "limits", "retention"), (Limits, General, Retention)


class BudgetsTab(Tab):
    keys, layout = ("budgets",), (BudgetRow,)


class OutcomesTab(Tab):
    keys, layout = ("outcomes",), (OutcomeRow,)


class AlertsTab(Tab):
    keys, layout = ("alerts",), (AlertRow,)


class HooksTab(Tab):
    keys, layout = ("hooks",), (HookRow,)


class GuardTab(Tab):
    keys, layout = ("guard", "knowledge"), (Guard, Collections)


class MemoryTab(Tab):
    keys, layout = ("memory",), (NamespaceRow,)


class FileTab(Tab):
    layout = (File,)

    def values(self, spec: FleetSpec) -> Section:
        return spec.as_written()


TABS: dict[str, type[Tab]] = {
    "limits": LimitsTab,
    "budgets": BudgetsTab,
    "outcomes": OutcomesTab,
    "alerts": AlertsTab,
    "hooks": HooksTab,
    "guard": GuardTab,
    "memory": MemoryTab,
    "file": FileTab,
}
