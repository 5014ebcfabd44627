"""Which protocol each path speaks."""

from goodform.deployments.protocols.anthropic import MessagesBody
from goodform.deployments.protocols.chat import ChatBody
from goodform.deployments.protocols.completions import CompletionBody
from goodform.deployments.protocols.responses import ResponseBody
from goodform.deployments.protocols.wire import GenerationBody

ANTHROPIC_PATH = "/v1/messages"
COUNT_TOKENS_PATH = "/v1/messages/count_tokens"
EXTRACT_PATH = "/v1/extract"
OPENAI_BODIES: dict[str, type[GenerationBody]] = {
    "/v1/chat/completions": ChatBody,
    "/v1/completions": CompletionBody,
    "/v1/responses": ResponseBody,
}
BODIES = OPENAI_BODIES | {ANTHROPIC_PATH: MessagesBody}
