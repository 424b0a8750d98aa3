"""The editor of one role."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from django import forms
from django.http import QueryDict

from apps.accounts.models import User
from apps.backoffice.editors.base import Editor
from apps.backoffice.editors.destinations import AddressRow, DestinationRow
from apps.backoffice.editors.fields import Addresses, Approvers, Line, Names, Suggesting, Text, Ticks, When
from apps.backoffice.editors.observed import Watching
from apps.backoffice.editors.parts import RowForm, Section, SectionForm
from apps.core.errors import NotFound
from apps.evals.models import Trial
from apps.fleets import permissions
from apps.fleets.checks import model_choice
from apps.fleets.models import Role
from apps.fleets.permissions import Action
from apps.fleets.problems import Path, Problem
from apps.fleets.saving import version_definition
from apps.fleets.spec import FleetSpec
from apps.fleets.tool_names import names_for
from apps.llm import catalog

INHERIT = "inherit"
JOINS = [
    ("", "Once for each payload"),
    ("all", "Once for all payloads, and waits until failed runs are retried"),
    ("available", "Once for all payloads, without those of failed runs"),
]
VERIFICATIONS = [
    ("", "A Standard Webhooks signature"),
    ("token", "The secret, as a token"),
    ("github", "GitHub's signature"),
]
BUILT_IN_TOOLS = {
    "fetch_page": "reads a web page",
    "watch_page": "finds what changed on a page since the last run",
    "web_search": "searches the web, at a cost",
    "escalate": "asks a person, and waits",
}


def tool_choices(spec: FleetSpec) -> dict[str, str]:
    described = dict(BUILT_IN_TOOLS)
    for name, tool in spec.tools.items():
        described[name] = tool.description
        if tool.openapi and len(tool.openapi.operations) > 1:
            described |= dict.fromkeys(names_for(name, tool.openapi.operations).values(), f"only this one of {name}")
    return {name: f"{name}: {words}" if words else name for name, words in described.items()}


class Instructions(SectionForm):
    wide = ("prompt", "sources")

    prompt = Text(rows=14, required=True, help_text="{week} and {date} stand for the week and the day of the run.")
    sources = Addresses(rows=4, help_text="Web addresses, one on each line. The model gets them apart from the prompt.")

    def read(self, section: Section) -> dict[str, Any]:
        return super().read(section) | {"sources": list(self._saved_sources)}

    def clean_sources(self) -> list[Any]:
        """A source that stays keeps the part that it was narrowed to."""
        return [self._saved_sources.get(url, url) for url in self.cleaned_data["sources"]]

    @cached_property
    def _saved_sources(self) -> dict[str, Any]:
        sources = self.section.get("sources", [])
        return {source["url"] if isinstance(source, dict) else source: source for source in sources}


class Abilities(SectionForm):
    title = "Model and tools"
    wide = ("description", "tools")

    model = Line(required=True)
    fallback_model = Line(help_text="Optional. Takes over when the model is unavailable.")
    description = Line(help_text="Shown on its page, and to roles that delegate to this one.")
    tools = Ticks()

    @property
    def saved_models(self) -> list[str]:
        """Those whose missing price the page points out."""
        judges = (each.get("model") for each in self.section.get("evals", []))
        return list(filter(None, [self.section.get("model"), self.section.get("fallback_model"), *judges]))

    def prepare(self) -> None:
        suggestions = model_choice.suggestions()
        for name in ("model", "fallback_model"):
            self.fields[name].widget = Suggesting(suggestions)
        choices = tool_choices(self.spec)
        if any(role.delegates for role in self.spec.roles.values()):
            choices[INHERIT] = f"{INHERIT}: as a sub-agent, use the caller's tools instead"
        self.offer("tools", choices)

    def read(self, section: Section) -> dict[str, Any]:
        return super().read(section) | ({"tools": [INHERIT]} if section.get("tools") == INHERIT else {})

    def clean_tools(self) -> list[str] | str:
        tools = self.cleaned_data["tools"]
        if INHERIT in tools and len(tools) > 1:
            raise forms.ValidationError("A role either inherits its tools or has its own. Untick one of the two.")
        return INHERIT if tools == [INHERIT] else tools


class Joining(SectionForm):
    title = "Hand-offs that it receives"
    wide = ("join",)

    join = forms.ChoiceField(label="It runs", required=False, choices=JOINS)


class ScheduleRow(RowForm):
    title, key, noun = "Schedule", "triggers", "schedule"
    hint = "In the fleet's time zone."

    cron = When(label="When", required=True, never="Choose a day")
    input = Text(label="What each run is asked (optional)", rows=1)

    @classmethod
    def owns(cls, item: Section) -> bool:
        return "cron" in item


class DeliveryRow(DestinationRow):
    title, key, noun = "Delivery", "deliver", "destination"
    hint = "Where the answer of each successful run is sent."
    wide = ("approval", "confidential")
    _own_keys = ("subject", "approval", "approvers", "confidential")

    subject = Line(label="Subject (optional)", example="Briefing for {week}")
    approval = forms.BooleanField(label="Ask a person before each is sent", required=False)
    approvers = Approvers()
    confidential = forms.BooleanField(label="It may receive confidential answers", required=False)

    def read(self, section: Section) -> dict[str, Any]:
        return super().read(section) | {key: section.get(key) for key in self._own_keys}

    def item(self) -> Section:
        return super().item() | {key: self.cleaned_data[key] for key in self._own_keys}

    def field_at(self, path: Path) -> str:
        return next((key for key in self._own_keys if path[:1] == (key,)), super().field_at(path))


class EvalRow(RowForm):
    title, key, noun = "Evals", "evals", "eval"
    hint = "A check is a rule such as size(output) < 3000. A rubric is a sentence that a model judges, at a cost."
    wide = ("rule", "required")

    name = Line(required=True, example="too long")
    kind = forms.ChoiceField(choices=[("check", "Check"), ("judge", "Rubric")], initial="check")
    percent = forms.FloatField(label="Runs graded, in %", min_value=0, max_value=100, initial=100)
    model = Line(
        label="Judge's model", widget=forms.TextInput({"placeholder": "the default", "list": "model-suggestions"})
    )
    rule = Text(label="What a good answer meets", rows=1, required=True)
    required = forms.BooleanField(label="The outcome is only good if this passes", required=False)

    def read(self, section: Section) -> dict[str, Any]:
        kind = "check" if "check" in section else "judge"
        percent = round(section.get("sample", 1) * 100, 10)
        whole = int(percent) if percent % 1 == 0 else percent
        return super().read(section) | {"kind": kind, "rule": section[kind], "percent": whole}

    def item(self) -> Section:
        typed = self.cleaned_data
        sample = None if typed["percent"] == 100 else round(typed["percent"] / 100, 12)
        options = {"model": typed["model"], "sample": sample, "required": typed["required"]}
        return {"name": typed["name"], typed["kind"]: typed["rule"], **options}

    def field_at(self, path: Path) -> str:
        return super().field_at(path) or "rule"


class RunLimits(SectionForm):
    title, folded = "Limits of a run", True

    timeout = Line(required=True, help_text="Such as 90s, 10m or 2h.")
    max_turns = forms.IntegerField(label="Most turns", help_text="A run that needs more fails.")
    max_tokens = forms.IntegerField(
        label="Most tokens in one reply", required=False, help_text="If empty, it follows from the effort."
    )
    effort = forms.ChoiceField(
        required=False,
        choices=[("", "The model's default"), *((word, word) for word in catalog.EFFORTS)],
    )


class Access(SectionForm):
    title, folded = "Memory, knowledge and sub-agents", True
    hint = "A role owner can take access away. Only the fleet's owners can give more."
    wide = ("delegates",)

    memory__read = Names(label="Reads these namespaces")
    memory__write = Names(label="Writes these namespaces")
    knowledge = Names(label="Searches these collections")
    delegates = Ticks(label="May delegate to")

    def prepare(self) -> None:
        self.offer("delegates", self.role_choices())


class CallerRow(AddressRow):
    title, key, noun, folded = "Slack mentions and webhooks that start it", "triggers", "trigger", True
    wide = ("confidential",)

    kind = forms.ChoiceField(choices=[("slack", "Mention in Slack"), ("webhook", "Webhook")], initial="slack")
    address = Line(label="The channel's link or ID, or the webhook's name", required=True)
    verify = forms.ChoiceField(label="The sender gives", required=False, choices=VERIFICATIONS)
    confidential = forms.BooleanField(label="The channel may receive confidential answers", required=False)

    def read(self, section: Section) -> dict[str, Any]:
        verify = None if section.get("verify") == "standard" else section.get("verify")
        return super().read(section) | {"verify": verify, "confidential": section.get("confidential")}

    def item(self) -> Section:
        own = "verify" if self.cleaned_data["kind"] == "webhook" else "confidential"
        return super().item() | {own: self.cleaned_data[own]}

    @classmethod
    def owns(cls, item: Section) -> bool:
        return "cron" not in item


class RoleEditor(Editor):
    layout = (Instructions, Abilities, Joining, ScheduleRow, DeliveryRow, EvalRow, RunLimits, Access, CallerRow)

    def __init__(self, role: Role, user: User) -> None:
        super().__init__(role.fleet, user)
        self.role = role

    def forms_for(self, values: Section, data: QueryDict | None) -> Iterable[type[SectionForm]]:
        if values.get("observed"):
            return Watching, EvalRow
        is_consumer = any(self.role.name in handoff.consumer for handoff in self.fleet.spec.handoffs)
        return [form for form in self.layout if form is not Joining or is_consumer or "join" in values]

    @cached_property
    def is_managed(self) -> bool:
        return Action.MANAGE in permissions.allowed(self.user, self.fleet)

    def open_draft(self, trial: Trial) -> None:
        self.open(trial.draft.definition, base=version_definition(trial.base.spec), at=trial.created_at)
        self.note = trial.draft.note

    def values(self, spec: FleetSpec) -> Section:
        self._require_in(spec.roles)
        return version_definition(spec.roles[self.role.name])

    def locate(self, definition: Section) -> tuple[Path, Section]:
        self._require_in(definition["roles"])
        return ("roles", self.role.name), definition["roles"][self.role.name]

    def check(self, before: FleetSpec, after: FleetSpec) -> Iterable[Problem]:
        if self.is_managed:
            return []
        name = self.role.name
        problems = permissions.beyond_role_owner(before.roles[name], after.roles[name])
        return [replace(problem, path=("roles", name, *problem.path)) for problem in problems]

    def _require_in(self, roles: Section) -> None:
        if self.role.name not in roles:
            raise NotFound(f"The role {self.role} is no longer part of the fleet.")
