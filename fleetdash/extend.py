"""The public Python API: write tools and hooks as functions. See docs/tools.md."""

from apps.fleets.extensions import Ruling, ToolFailure, ToolUse, hook, idempotency_key, tool

__all__ = ["Ruling", "ToolFailure", "ToolUse", "hook", "idempotency_key", "tool"]
