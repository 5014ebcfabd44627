"""What each protocol has that goodform does not honour. docs/clients.md says the same to users.

A field is passed over only if it neither constrains the answer nor holds content for the model.
Any other is refused, with a remedy. A field that a part declares, and that is not here, is
honoured. A test compares all this with the types of the `openai` and `anthropic` packages.
"""

from goodform.deployments.protocols.field_rules import Fields, Kinds, Refusal

_WHOLE_CONVERSATION = "nothing is stored here, so send the whole conversation with each request"
_OWN_TOOL = "this server runs no tools, so declare a tool with a JSON Schema and run it yourself"
_AS_TEXT = "send what it says as text, or leave it out"
_FILE_AS_TEXT = "send the file's text, or upload the file to /v1/extract"
_NO_AUDIO = "this server takes no audio, so send a transcript as text"
_ONLY_TEXT = "replies are only text, so leave this out"
_NO_MODERATION = "this server moderates nothing, so leave this out and check the text yourself"
_FREE_FORM_TOOL = "use a function with one string parameter, and a `pattern` if it needs one"
_NO_SUMMARY = "this server does not compact a conversation, so send a shorter one"
_DECLARE_TOOLS = "give the whole list of tools in `tools`"

NO_FILE_ID = Refusal(
    "a file id can't be used, since this server stores no files; send the image itself, in base64"
)

# Bodies

EVERY_BODY = Fields(
    # They tune a hosted service's billing, storage or caching, or the style of a reply.
    passed_over=(
        *("user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key"),
        *("prompt_cache_retention", "cache_control", "inference_geo", "request_id", "verbosity"),
        *("prompt_cache_options", "cache_prompt", "priority"),
    )
)
_SKIP_SPECIAL_TOKENS = Refusal("special tokens are never shown, so leave this out", (True,))
CHAT_BODY = EVERY_BODY | Fields(
    passed_over=("prediction",),
    refused={
        "functions": Refusal("give each function in `tools` instead", ([],)),
        "function_call": Refusal("use `tools` and `tool_choice` instead"),
        "audio": Refusal(_ONLY_TEXT),
        "modalities": Refusal(_ONLY_TEXT, (["text"],)),
        "moderation": Refusal(_NO_MODERATION),
        "web_search_options": Refusal(_OWN_TOOL),
        "echo": Refusal("only /v1/completions can echo a prompt, so leave this out", (False,)),
        "add_special_tokens": Refusal("the chat template adds them, so leave this out", (False,)),
        "skip_special_tokens": _SKIP_SPECIAL_TOKENS,
        "include_reasoning": Refusal(
            "reasoning is always returned; to turn it off, set reasoning_effort to none", (True,)
        ),
    },
)
COMPLETION_BODY = EVERY_BODY | Fields(
    refused={
        "best_of": Refusal("ask for `n` choices with `logprobs`, and pick one yourself", (1,)),
        "suffix": Refusal("write the model's own fill-in-the-middle tokens in `prompt`", ("",)),
        "add_special_tokens": Refusal("to do without them, give `prompt` as token ids", (True,)),
        "skip_special_tokens": _SKIP_SPECIAL_TOKENS,
    }
)
RESPONSE_BODY = EVERY_BODY | Fields(
    # `max_tool_calls` counts only the calls of hosted tools.
    passed_over=(
        *("context_management", "max_tool_calls", "access_programs", "storage_routing", "image"),
    ),
    refused={
        "previous_response_id": Refusal(_WHOLE_CONVERSATION, ("",)),
        "conversation": Refusal(_WHOLE_CONVERSATION),
        "prompt": Refusal("no prompts are stored here, so send its text in `instructions`"),
        "background": Refusal("leave this out and wait for the reply, or stream it", (False,)),
        "background_options": Refusal("leave this out and wait for the reply, or stream it"),
        "moderation": Refusal(_NO_MODERATION),
    },
)
MESSAGES_BODY = EVERY_BODY | Fields(
    passed_over=(
        *("context_management", "billing_policy", "diagnostics", "speed", "fallbacks"),
        *("fallback_credit_token", "server_timeout_minutes"),
        # Anthropic's client sends these as headers.
        *("betas", "user_profile_id", "workspace_id"),
    ),
    refused={
        "thread": Refusal(_WHOLE_CONVERSATION),
        "resumption": Refusal(_WHOLE_CONVERSATION, ({"type": "disabled"},)),
        "compaction": Refusal(_NO_SUMMARY),
        "container": Refusal(_OWN_TOOL),
        "mcp_servers": Refusal(_OWN_TOOL, ([],)),
    },
)

# Options

FORMAT = Fields(passed_over=("name", "strict"))
STREAM_OPTIONS = Fields(passed_over=("include_obfuscation",))
TEXT_OPTIONS = Fields(passed_over=("verbosity",))
REASONING_OPTIONS = Fields(
    passed_over=("summary", "generate_summary", "context", "mode", "experimental")
)
OUTPUT_CONFIG = Fields(passed_over=("task_budget",))
THINKING = Fields(passed_over=("display", "block_binding"))
THINKING_KINDS = Kinds(
    "thinking must be enabled, adaptive or disabled",
    "use adaptive",
    honoured=("enabled", "adaptive", "disabled"),
)

# The conversation

CHAT_MESSAGE = Fields(
    passed_over=("name", "reasoning", "reasoning_content"), refused={"audio": Refusal(_NO_AUDIO)}
)
CHAT_CALL = Fields(refused={"custom": Refusal(_FREE_FORM_TOOL)})
TURN = Fields(passed_over=("output_config",))
MESSAGE_ITEM = Fields(passed_over=("id", "status", "phase"))
CALL_ITEM = Fields(passed_over=("id", "status", "async", "caller", "namespace"))
OUTPUT_ITEM = Fields(passed_over=("id", "status", "name", "caller", "namespace"))
ITEM_KINDS = Kinds(
    "an item must be a message, a function_call or a function_call_output",
    "send it as one of those, or leave it out",
    honoured=("message", "function_call", "function_call_output"),
    passed_over=("reasoning",),
    special_remedies={
        "item_reference": "nothing is stored here, so set `store: false` in the client, "
        "which makes it send each item in full",
        "compaction": _WHOLE_CONVERSATION,
        "compaction_trigger": _NO_SUMMARY,
        "additional_tools": _DECLARE_TOOLS,
        "configuration_update": "set `reasoning`, `text` and `tools` in the request itself",
    },
)

# Content

_CACHING = ("cache_control", "prompt_cache_breakpoint")
TEXT_PART = Fields(passed_over=(*_CACHING, "annotations", "citations", "logprobs"))
IMAGE_PART = Fields(
    passed_over=(*_CACHING, "detail", "media_type"),
    refused={
        "file_id": NO_FILE_ID,
        "transformations": Refusal(
            "a large image is always scaled down, so leave this out and scale it yourself",
            ({}, {"oversized_image": "downsize"}),
        ),
    },
)
TOOL_USE = Fields(passed_over=("cache_control", "caller", "toolset_name"))
TOOL_RESULT = Fields(passed_over=("cache_control", "toolset_name"))

TEXT_TYPES = ("text", "input_text", "output_text")
# Clients send the reasoning of earlier turns back under all these names. Models are trained to
# go on without it.
REASONING_TYPES = (
    *("reasoning", "reasoning_text", "reasoning_content", "thinking", "redacted_thinking"),
)
_PART_REMEDIES = {
    **dict.fromkeys(("file", "input_file", "document", "container_upload"), _FILE_AS_TEXT),
    **dict.fromkeys(("tool_addition", "tool_removal", "tool_reference"), _DECLARE_TOOLS),
    "input_audio": _NO_AUDIO,
    "compaction": _WHOLE_CONVERSATION,
}


def _part_kinds(image_type: str) -> Kinds:
    rule = f"a part must be text, or have the type '{image_type}'"
    honoured = (*TEXT_TYPES, "refusal", image_type)
    return Kinds(rule, _AS_TEXT, honoured, REASONING_TYPES, _PART_REMEDIES)


CHAT_PART_KINDS = _part_kinds("image_url")
INPUT_PART_KINDS = _part_kinds("input_image")
RESULT_PART_KINDS = _part_kinds("image")
BLOCK_KINDS = Kinds(
    "a block must be text, an image, a tool_use or a tool_result",
    _AS_TEXT,
    honoured=(*TEXT_TYPES, "image", "tool_use", "tool_result"),
    passed_over=REASONING_TYPES,
    special_remedies=_PART_REMEDIES,
)

# Tools

FUNCTION = Fields(
    # `output_schema` describes what the caller's tool returns, which the model does not write.
    passed_over=(
        *("strict", "cache_control", "defer_loading", "eager_input_streaming", "async"),
        "output_schema",
    )
)
NO_DIRECT_CALLER = "only the model calls tools here, so add 'direct' or leave this out"
TOOL_KINDS = Kinds(
    "a tool must be a function",
    _OWN_TOOL,
    honoured=("function",),
    special_remedies={"custom": _FREE_FORM_TOOL, "namespace": "list its functions in `tools`"},
)
ANTHROPIC_TOOL_KINDS = Kinds("a tool must be custom", _OWN_TOOL, honoured=("custom",))
TOOL_CHOICE_KINDS = Kinds(
    "the choice must be a function or allowed_tools",
    _OWN_TOOL,
    honoured=("function", "allowed_tools"),
    special_remedies={"custom": _FREE_FORM_TOOL},
)
