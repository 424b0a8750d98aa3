"""The public Python API: write tools and hooks as functions. See docs/extending.md."""

from apps.agents.extensions import Ruling, ToolUse, hook, tool

__all__ = ["Ruling", "ToolUse", "hook", "tool"]
