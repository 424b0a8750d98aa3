"""How to make each framework send its traces here. `make test-integrations` runs exactly these."""

import shlex
from dataclasses import dataclass, field

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

_SDK = ("opentelemetry-distro", "opentelemetry-exporter-otlp-proto-http")
_LAUNCHER = "opentelemetry-instrument"  # sets up the exporter from the variables, and any instrumentation installed


@dataclass(frozen=True)
class Recipe:
    key: str
    title: str | Promise
    install: tuple[str, ...] = ()  # with pip, beside the framework itself
    own_variables: dict[str, str] = field(default_factory=dict)
    code: str = ""
    launcher: str = ""  # goes before the command that starts the program
    note: str | Promise = ""

    def variables(self, url: str, token: str) -> dict[str, str]:
        """`url` is fleetdash's own, and `token` one of access `ingest`."""
        return _common_variables(url, token) | self.own_variables

    def shell(self, url: str, token: str) -> str:
        """All but the code, to paste into a terminal."""
        lines = [f"pip install {' '.join(self.install)}"] if self.install else []
        lines += [f"export {name}={shlex.quote(value)}" for name, value in self.variables(url, token).items()]
        if self.launcher:
            lines.append(f"{self.launcher} python your_program.py")
        return "\n".join(lines)


def _common_variables(url: str, token: str) -> dict[str, str]:
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url.rstrip("/"),
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{token}",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_METRICS_EXPORTER": "none",
    }


_ALL = [
    Recipe(
        "pydantic-ai",
        "Pydantic AI",
        install=_SDK,
        code="from pydantic_ai import Agent\n\nAgent.instrument_all()",
        launcher=_LAUNCHER,
        note=_("An agent's name is its role."),
    ),
    Recipe(
        "langgraph",
        "LangGraph",
        install=(*_SDK, "openinference-instrumentation-langchain"),
        launcher=_LAUNCHER,
        note=_("A node's name is its role."),
    ),
    Recipe(
        "anthropic",
        "Anthropic SDK",
        install=_SDK,
        own_variables={"ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content"},
        code=(
            "from opentelemetry import trace\n\n"
            'agent = {"gen_ai.operation.name": "invoke_agent"}\n'
            'with trace.get_tracer(__name__).start_as_current_span("invoke_agent writer", attributes=agent):\n'
            "    write()"
        ),
        launcher=_LAUNCHER,
        note=_("The SDK knows nothing of agents, so a span around each one's calls names its role."),
    ),
    Recipe(
        "claude-code",
        _("Claude Agent SDK or Claude Code"),
        own_variables={
            "OTEL_SERVICE_NAME": "assistant",
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
            "OTEL_LOG_USER_PROMPTS": "1",
            "OTEL_LOG_ASSISTANT_RESPONSES": "1",
            "OTEL_LOG_TOOL_DETAILS": "1",
            "OTEL_LOG_TOOL_CONTENT": "1",
        },
        note=_("OTEL_SERVICE_NAME is the main agent's role, and a sub-agent's type is its own."),
    ),
    Recipe("other", _("Anything else that speaks OpenTelemetry")),
]
RECIPES = {recipe.key: recipe for recipe in _ALL}
