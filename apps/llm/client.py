"""One streamed call to the Messages API. It never waits to retry: the caller knows better how long to wait."""

import json
import threading
from typing import Any

from apps.core.text import clip, storable
from apps.llm import failures, hosts
from apps.llm.failures import TRANSIENT, ErrorKind, ModelFailure
from apps.llm.hosts import missing_credentials
from apps.llm.replies import Assembler, Reply
from apps.privacy.secrets import mask

IDLE_SECONDS = 300
_import_lock = threading.Lock()


def preload() -> None:
    """Importing the SDK takes seconds, so a worker does it before its first claim, and nothing else does."""
    with _import_lock:
        import anthropic.resources.messages  # noqa: F401


def ask(
    body: dict[str, Any],
    *,
    timeout: float = IDLE_SECONDS,
    abandoned: threading.Event | None = None,
    key: hosts.Key | None = None,
) -> Reply:
    """Sends a request body. `timeout` is for each read; setting `abandoned` hangs up at the next event.

    `key` is one to try in place of the one in use.
    """
    if not key and (problem := missing_credentials()):
        raise ModelFailure(problem, ErrorKind.NOT_SIGNED_IN)
    preload()
    try:
        return _send(body, timeout, abandoned, key)
    except ModelFailure as failure:
        # The SDK has dropped a token that was turned down, and fetches a new one for the next request.
        if failure.kind == ErrorKind.NOT_SIGNED_IN and hosts.uses_short_lived_tokens():
            return _send(body, timeout, abandoned, key)
        raise


def _send(body: dict[str, Any], timeout: float, abandoned: threading.Event | None, key: hosts.Key | None) -> Reply:
    import anthropic
    import httpx2

    body = body | {"model": hosts.model_id(body["model"])}
    assembler, response, request_id = Assembler(), None, ""
    try:
        messages = hosts.client(key).messages.with_streaming_response
        timeouts = httpx2.Timeout(min(timeout, IDLE_SECONDS), connect=5)
        with messages.create(**body, stream=True, timeout=timeouts) as response:
            request_id = failures.request_id(response.headers)
            if "json" in response.headers.get("content-type", ""):  # some gateways do not stream
                assembler = Assembler(json.loads(response.read()))
                if assembler.message.get("error"):
                    raise failures.of_event(assembler.message)
            else:
                for event in anthropic.Stream.raw_events(response.http_response):
                    if abandoned and abandoned.is_set():
                        break
                    if event.event == "error":
                        raise failures.of_event(event.json())
                    if event.data and event.event:
                        assembler.add(event.json())
        return assembler.finish(request_id)
    except Exception as error:
        failure = _as_failure(error, answered=response is not None)
        failure.usage, failure.request_id = assembler.usage, failure.request_id or request_id
        if response and response.headers.get("x-should-retry") == "false":
            failure.should_retry = False
        raise failure from None


def _as_failure(error: Exception, *, answered: bool) -> ModelFailure:
    import anthropic
    import httpx2

    cause = clip(mask(storable(str(error))), 300) or type(error).__name__
    match error:
        case ModelFailure():
            return error
        case anthropic.APIStatusError():
            return failures.of_response(error.status_code, error.body, error.response.headers)
        case anthropic.APIConnectionError() | httpx2.HTTPError():
            # No wait fixes an address without a scheme, or a key with a line break in it.
            is_malformed = isinstance(error.__cause__, httpx2.UnsupportedProtocol | httpx2.LocalProtocolError)
            message = f"The connection to the model failed: {cause}"
            return ModelFailure(message, ErrorKind.UNREACHABLE, should_retry=not is_malformed)
        case anthropic.WorkloadIdentityError() if (kind := failures.kind_of(error.status_code or 401)) in TRANSIENT:
            return ModelFailure(f"Signing in to the model's service failed: {cause}", kind)
        case ValueError() | LookupError() | TypeError() | AttributeError() | RecursionError() if answered:
            return ModelFailure(f"The model's reply could not be read: {cause}", ErrorKind.SERVER_ERROR)
    # Each cloud's sign-in has exceptions of its own.
    message = f"The model could not be called at {hosts.provider_name()}. {type(error).__name__}: {cause}"
    return ModelFailure(message, ErrorKind.NOT_SIGNED_IN)
