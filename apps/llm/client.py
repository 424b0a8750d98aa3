"""One streamed call to the Messages API. It never retries: the caller knows better how long to wait."""

import json
import threading
from typing import TYPE_CHECKING, Any

from apps.core.secrets import mask
from apps.core.text import clip, storable
from apps.llm import hosts
from apps.llm.hosts import missing_credentials
from apps.llm.replies import Assembler, ModelFailure, Reply

if TYPE_CHECKING:
    import anthropic

IDLE_SECONDS = 300
_LASTING_ERRORS = {
    "authentication_error",
    "billing_error",
    "invalid_request_error",
    "not_found_error",
    "permission_error",
    "request_too_large",
}
_import_lock = threading.Lock()


def preload() -> None:
    """Importing the SDK takes seconds, so a worker does it before its first claim, and nothing else does."""
    with _import_lock:
        import anthropic.resources.messages  # noqa: F401


def ask(body: dict[str, Any], *, timeout: float = IDLE_SECONDS, abandoned: threading.Event | None = None) -> Reply:
    """Sends a request body. `timeout` is for each read; setting `abandoned` hangs up at the next event."""
    if problem := missing_credentials():
        raise ModelFailure(problem)
    preload()
    import anthropic
    import httpx2

    assembler, body = Assembler(), body | {"model": hosts.model_id(body["model"])}
    try:
        with hosts.client().messages.with_streaming_response.create(
            model=body["model"],
            max_tokens=body["max_tokens"],
            messages=[],
            stream=True,
            extra_body=body,  # it is JSON already, and the SDK's pass over typed parameters grows with the history
            timeout=httpx2.Timeout(min(timeout, IDLE_SECONDS), connect=5),
        ) as response:
            if "json" in response.headers.get("content-type", ""):  # some gateways do not stream
                assembler = Assembler(json.loads(response.read()))
            else:
                for event in anthropic.Stream.raw_events(response.http_response):
                    if abandoned and abandoned.is_set():
                        break
                    if event.event == "error":
                        raise _stream_failure(event.json(), assembler)
                    if event.data and event.event:
                        assembler.add(event.json())
        assembler.message = storable(assembler.message)
        reply = assembler.finish()
    except anthropic.APIStatusError as error:
        raise _status_failure(error) from error
    except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
        message = f"The connection to the model failed: {mask(str(error)) or type(error).__name__}"
        raise ModelFailure(message, retryable=True, usage=assembler.usage) from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        message = f"The model's reply could not be read: {clip(str(error), 200)}"
        raise ModelFailure(message, retryable=True, usage=assembler.usage) from error
    except ModelFailure:
        raise
    except Exception as error:  # each cloud's sign-in has exceptions of its own
        cause = f"{type(error).__name__}: {clip(mask(str(error)), 300)}"
        raise ModelFailure(f"The model could not be called at {hosts.provider_name()}. {cause}") from error
    reply.content[:] = storable(reply.content)  # tool inputs are parsed only now
    return reply


def _describe(body: object) -> tuple[str, str]:
    body = body[0] if isinstance(body, list) and body else body  # Google wraps a stream's error in a list
    error = body.get("error", body) if isinstance(body, dict) else None  # Amazon does not wrap it at all
    if not isinstance(error, dict):
        return "", ""
    kind = error.get("type") or error.get("status") or ""
    return str(kind), clip(mask(storable(str(error.get("message") or ""))), 500)


def _stream_failure(body: object, assembler: Assembler) -> ModelFailure:
    kind, message = _describe(body)
    text = f"The model's reply broke off with {kind or 'an error'}: {message}"
    return ModelFailure(text, retryable=kind not in _LASTING_ERRORS, usage=assembler.usage)


def _status_failure(error: "anthropic.APIStatusError") -> ModelFailure:
    kind, message = _describe(error.body)
    status = error.status_code
    spend_cap = "enforced_spend_limit_reached" in str(error.body)
    try:
        retry_after = max(0.0, min(float(error.response.headers.get("retry-after", 0)), 86_400))
    except ValueError:
        retry_after = 0
    return ModelFailure(
        f"The model's service answered {status} {kind}".rstrip() + (f": {message}" if message else "."),
        retryable=(status in (408, 409, 429) or status >= 500) and not spend_cap,
        retry_after=retry_after,
    )
