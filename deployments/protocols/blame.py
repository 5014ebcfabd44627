"""Which field of a request is at fault for an error. The engine knows no protocol's names."""

import re
from dataclasses import dataclass

from goodform import jsontext
from goodform.deployments.protocols.failures import as_http
from goodform.engine.tools.calls import ToolConstraintError
from goodform.errors import (
    ConstraintError,
    GoodformError,
    HttpError,
    InvalidAnswerError,
    MaskError,
    PromptError,
    PromptTooLongError,
    TokenLimitError,
    VisionError,
)

# vLLM and the chat template raise one kind of error for all of these, so its words tell them apart.
_FIELDS_BY_WORDS = {
    "logit_bias": re.compile(r"\blogit_bias\b"),
    "min_tokens": re.compile(r"^min_tokens\b"),
    "chat_template_kwargs": re.compile(r"can't be given to the chat template$"),
}
_UNKNOWN_TOKEN = "a token id is not in the model's vocabulary"
_RAISE_THE_LIMIT = "raise max_tokens or shorten the prompt"


@dataclass(frozen=True)
class SentFields:
    """The names under which one request gave its parts."""

    prompt: str
    token_limit: str | None
    constraint: str | None
    tools: str | None
    highest_token_id: str
    """The field that holds it, which is at fault if any id is outside the vocabulary."""
    too_long_advice: str = ""


def explain(error: GoodformError, sent: SentFields) -> HttpError:
    usual = as_http(error)
    message, param = str(usual), usual.param
    match error:
        case TokenLimitError():
            param = sent.token_limit or sent.prompt
            advice = "the model's context is full, so shorten the prompt"
            if sent.token_limit:
                advice = f"raise {sent.token_limit} or shorten the prompt"
            message = message.replace(_RAISE_THE_LIMIT, advice)
        case ToolConstraintError():
            param = sent.tools
        case InvalidAnswerError() if sent.tools and not _is_json(error.attempts[-1][0]):
            param = sent.tools
        case ConstraintError() | InvalidAnswerError() | MaskError():
            param = sent.constraint or sent.tools
        case PromptTooLongError():
            param = sent.prompt
            if sent.too_long_advice:
                message = f"{message}; {sent.too_long_advice}"
        case PromptError():
            param = _prompt_field(message, sent)
            if param == "min_tokens" and sent.token_limit:
                message = message.replace("max_tokens", sent.token_limit)
        case VisionError():
            param = sent.prompt
    return HttpError(usual.status, usual.kind, message, param, **usual.details)


def _prompt_field(message: str, sent: SentFields) -> str:
    if message == _UNKNOWN_TOKEN:
        return sent.highest_token_id
    named = (field for field, words in _FIELDS_BY_WORDS.items() if words.search(message))
    return next(named, sent.prompt)


def _is_json(text: str) -> bool:
    """Beside a JSON constraint, calls are written inside tags, so they are never plain JSON."""
    try:
        jsontext.loads(text)
    except ValueError:
        return False
    return True
