"""What a case expects of a role's answers. All but the figures' sources are evals, and are graded like any other."""

import json
from typing import Annotated, Any

from django.utils.translation import gettext as _
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from apps.core.text import clip, digest
from apps.fleets.spec import EvalSpec

MAX_PHRASES = 20

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Phrases = Annotated[list[Words], Field(max_length=MAX_PHRASES)]


class Expect(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    check: str = Field("", max_length=5000)  # CEL
    contains: Phrases = []
    does_not_contain: Phrases = []
    sourced: bool = False  # every figure has a source
    rubric: str = Field("", max_length=5000)

    @classmethod
    def read(cls, written: Any) -> "Expect":
        """Text alone is a check."""
        return cls.model_validate({"check": written} if isinstance(written, str) else written)

    @property
    def evals(self) -> list[EvalSpec]:
        """Each is named by what it expects."""
        checks = {_("must contain “{words}”").format(words=words): _contains(words) for words in self.contains}
        for words in self.does_not_contain:
            checks[_("must not contain “{words}”").format(words=words)] = f"!{_contains(words)}"
        if self.check:
            checks[self.check] = self.check
        evals = [EvalSpec(name=_name(text), check=check, required=True) for text, check in checks.items()]
        if self.rubric:
            evals.append(EvalSpec(name=_name(self.rubric), judge=self.rubric, required=True))
        return evals

    @property
    def sentences(self) -> list[str]:
        return [spec.name for spec in self.evals] + ([_("every figure has a source")] if self.sourced else [])


def _contains(words: str) -> str:
    return f"output.contains({json.dumps(words, ensure_ascii=False)})"


def _name(text: str) -> str:
    """It fits a grade's name, and two long ones that begin alike stay apart."""
    return text if len(text) <= 200 else f"{clip(text, 190)} {digest(text)[:6]}"
