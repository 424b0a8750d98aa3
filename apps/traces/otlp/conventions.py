"""What each convention calls things. To understand another framework, add its names here.

Each tuple lists aliases, best first. One of them is read, never their sum.
"""

from apps.traces.records import Kind

_MEMORY_OPERATIONS = [f"{verb}_memory" for verb in ("search", "create", "update", "upsert", "delete")]
_VERCEL_FUNCTIONS = {"generateText": "doGenerate", "generateObject": "doGenerate"}
_VERCEL_FUNCTIONS |= {"streamText": "doStream", "streamObject": "doStream"}

# An attribute, and the kind that each of its values (in lower case) stands for.
KINDS: dict[str, dict[str, Kind]] = {
    "gen_ai.operation.name": {
        **dict.fromkeys(["chat", "text_completion", "generate_content", "embeddings", "call_llm"], Kind.MODEL),
        **dict.fromkeys(_MEMORY_OPERATIONS, Kind.MEMORY),
        **dict.fromkeys(["create_agent", "invoke_workflow", "plan"], Kind.OTHER),
        "invoke_agent": Kind.AGENT,
        "execute_tool": Kind.TOOL,
        "agent_handoff": Kind.HANDOFF,
        "handoff": Kind.HANDOFF,
    },
    "openinference.span.kind": {
        **dict.fromkeys(["llm", "embedding"], Kind.MODEL),
        **dict.fromkeys(["tool", "retriever"], Kind.TOOL),
        "agent": Kind.AGENT,
        "guardrail": Kind.HOOK,
        "chain": Kind.OTHER,
    },
    "traceloop.span.kind": {"agent": Kind.AGENT, "tool": Kind.TOOL, "handoff": Kind.HANDOFF},
    "llm.request.type": dict.fromkeys(["chat", "completion", "embedding"], Kind.MODEL),
    "ai.operationId": {  # Vercel AI SDK
        **{f"ai.{function}".lower(): Kind.AGENT for function in _VERCEL_FUNCTIONS},
        **{f"ai.{function}.{step}".lower(): Kind.MODEL for function, step in _VERCEL_FUNCTIONS.items()},
        **dict.fromkeys(["ai.embed.doembed", "ai.embedmany.doembed"], Kind.MODEL),
        "ai.toolcall": Kind.TOOL,
    },
    "span.type": {  # Monocle
        **dict.fromkeys(["inference", "inference.framework", "inference.modelapi"], Kind.MODEL),
        "agentic.invocation": Kind.AGENT,
        "agentic.tool.invocation": Kind.TOOL,
        "agentic.delegation": Kind.HANDOFF,
    },
}
KINDS_BY_NAME = {
    "claude_code.interaction": Kind.AGENT,
    "claude_code.llm_request": Kind.MODEL,
    "claude_code.tool": Kind.TOOL,
    "claude_code.tool.blocked_on_user": Kind.HOOK,
    "claude_code.hook": Kind.HOOK,
}

CLAUDE_INTERACTION = "claude_code.interaction"
CLAUDE_TOOL = "claude_code.tool"
TOOL_EXECUTION = "claude_code.tool.execution"  # a sub-agent's spans lie below it
TOOL_PERMISSION = "claude_code.tool.blocked_on_user"
PARTS_OF_A_TOOL_CALL = (TOOL_EXECUTION, TOOL_PERMISSION)
DELEGATING_TOOLS = ("Agent", "Task")  # OpenInference names a sub-agent after the tool that started it
AGENT_LOOPS = ("anthropic.messages.tool_runner", CLAUDE_INTERACTION)  # within an agent's span, they are that agent
QUERY_SOURCE = ("query_source", "query_source_safe")
NO_SUB_AGENT = ("sdk", "repl_main_thread", "compact", "web_fetch_apply", "web_search_tool")  # as a query's source
NO_SERVICE = "unknown_service"  # how the SDKs' default name begins

SESSION = (
    *("session.id", "gen_ai.conversation.id", "gcp.vertex.agent.session_id", "ai.telemetry.metadata.sessionId"),
    *("traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
)
RESPONSE_ID = ("gen_ai.response.id", "ai.response.id")

AGENT_NAME = (
    *("gen_ai.agent.name", "agent.name", "graph.node.id", "traceloop.entity.name"),
    *("ai.telemetry.functionId", "entity.1.name"),
)
# OpenLLMetry's names for LangGraph's metadata, which OpenInference keeps as one JSON value.
GRAPH_NODE = "traceloop.association.properties.langgraph_node"
GRAPH_PLACE = "traceloop.association.properties.langgraph_checkpoint_ns"  # with a | for each graph that it is in
MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "embedding.model_name", "ai.model.id")
MODEL_ON_A_MODEL_CALL = (*MODEL, "model", "entity.2.name")  # elsewhere these two mean other things

INPUT_WITH_CACHE = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    *("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens", "prompt_tokens"),
)
INPUT_WITHOUT_CACHE = ("input_tokens",)  # Claude Code
OUTPUT = (
    *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    *("ai.usage.outputTokens", "ai.usage.completionTokens", "output_tokens", "completion_tokens"),
)
CACHE_READ = (
    *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    *("llm.token_count.prompt_details.cache_read", "ai.usage.cachedInputTokens", "cache_read_tokens"),
    *("ai.usage.inputTokenDetails.cacheReadTokens", "gen_ai.usage.details.cache_read_tokens"),
    *("gen_ai.usage.details.cache_read_input_tokens", "gen_ai.usage.input_tokens.cached"),
    *("gen_ai.usage.cached_tokens", "gen_ai.usage.cached_input_tokens", "gen_ai.usage.input_cached_tokens"),
    *("gen_ai.usage.cache_read_tokens", "cache_read_input_tokens"),
)
CACHE_WRITE = (
    *("gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens"),
    *("gen_ai.usage.cache_write_input_tokens", "gen_ai.usage.cache_creation_input_tokens"),
    *("llm.token_count.prompt_details.cache_write", "cache_creation_tokens"),
    *("ai.usage.inputTokenDetails.cacheWriteTokens", "gen_ai.usage.details.cache_write_tokens"),
    *("gen_ai.usage.details.cache_creation_input_tokens", "gen_ai.usage.input_tokens.cache_write"),
    *("gen_ai.usage.cache_write_tokens", "gen_ai.usage.cache_creation_tokens", "cache_creation_input_tokens"),
)
CACHE_WRITE_1H = ("cache_creation_1h_tokens", "anthropic.usage.cache_creation.ephemeral_1h_input_tokens")  # of those
VERCEL_METADATA = "ai.response.providerMetadata"  # its only count of cache writes, before version 6
COST = (
    *("gen_ai.usage.cost", "gen_ai.usage.total_cost", "gen_ai.cost.total_cost", "llm.cost.total"),
    *("operation.cost", "cost_usd"),
)
COST_IN_PARTS = (("gen_ai.usage.input_cost", "gen_ai.usage.output_cost"), ("llm.cost.prompt", "llm.cost.completion"))
USAGE_EVENT = "metadata"  # Monocle reports usage on an event

ERROR = ("exception.message", "error.message", "error", "exception.type", "error.type")
HTTP_STATUS = ("http.response.status_code", "http.status_code")

# Content, which `traces.content` reads when it is asked for.

SENT = ("gen_ai.input.messages", "ai.prompt.messages", "llm.input_messages", "gen_ai.prompt")
REPLIED = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
SYSTEM_PROMPT = ("gen_ai.system_instructions", "user_system_prompt", "system_prompt_preview")
REPLY_TEXT = ("ai.response.text", "ai.response.object", "response.model_output")
REQUEST_BODY = ("gcp.vertex.agent.llm_request", "input.value")
RESPONSE_BODY = ("gcp.vertex.agent.llm_response", "gen_ai.output", "output.value")
WHOLE_HISTORY = "pydantic_ai.all_messages"

INPUT = ("input.value", "traceloop.entity.input", "ai.prompt", "user_prompt", "gen_ai.prompt", *SENT)
OUTPUT_VALUE = ("final_result", "output.value", "traceloop.entity.output", "gen_ai.output", "gen_ai.completion")

TOOL_NAME = ("gen_ai.tool.name", "tool.name", "tool_name", "ai.toolCall.name", "traceloop.entity.name", "entity.1.name")
TOOL_CALL_ID = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "tool_use_id", "ai.toolCall.id")
TOOL_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "ai.toolCall.args", "ai.toolCall.input", "gcp.vertex.agent.tool_call_args"),
    *("gen_ai.tool.args", "tool_arguments", "tool_input", "input.value", "traceloop.entity.input"),
)
TOOL_RESULT = (
    *("gen_ai.tool.call.result", "ai.toolCall.result", "ai.toolCall.output", "gcp.vertex.agent.tool_response"),
    *("gen_ai.output", "tool_response", "output.value", "traceloop.entity.output", "anthropic.tool_result.content"),
)
# Without a tool's whole input, Claude Code gives its chief argument.
CLAUDE_TOOL_ARGUMENTS = {
    "full_command": "command",
    "file_path": "file_path",
    "skill_name": "skill",
    "subagent_type": "subagent_type",
}

MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
REPLY_EVENTS = ("gen_ai.choice",)
CONTENT_EVENTS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")
WITHHELD = ("<REDACTED>", "__REDACTED__")  # in place of content that the sender was told not to record

# Log records. Those of GenAI are all kept; of Claude Code's, these, each with the attribute that names its call.
REQUEST_BODY_ID = "request_body_id"
CLAUDE_LOGS = {
    "claude_code.user_prompt": "",
    "claude_code.assistant_response": "request_id",
    "claude_code.api_request_body": REQUEST_BODY_ID,
    "claude_code.api_response_body": "request_id",
    "claude_code.tool_result": "tool_use_id",
}
CLAUDE_CALL_IDS = {"claude_code.llm_request": "request_id", "claude_code.tool": "tool_use_id"}  # by the span's name
