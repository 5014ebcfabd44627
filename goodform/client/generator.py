"""A prompt in, and an answer that satisfies a constraint out."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from goodform import jsontext
from goodform.client.connection import Connection
from goodform.errors import HttpError, InvalidAnswerError, one_line
from goodform.grammar import constraints
from goodform.grammar.planning import make_plan


class Generator(Connection):
    """Answers by a pydantic class, a JSON Schema, or a constraint of `goodform.grammar`."""

    def __init__(
        self,
        constraint: Any,
        *,
        url: str | None = None,
        api_key: str | None = None,
        model: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(url, api_key, model, settings or {})
        is_class = isinstance(constraint, type) and issubclass(constraint, BaseModel)
        self._model_class = constraint if is_class else None
        if is_class:
            constraint = constraint.model_json_schema()
        if isinstance(constraint, Mapping):
            constraint = constraints.JsonSchema(constraint)
        # This refuses a constraint that can't be enforced, before any model loads.
        make_plan(constraint)
        self._is_json = constraints.as_schema(constraint) is not None
        self._constraint = _on_the_wire(constraint)

    def generate(self, prompt: str | Sequence[Mapping[str, Any]], **options: Any) -> Any:
        """An instance of the class, a JSON value, or for other constraints the text.

        `prompt` may be a list of chat messages, and `options` are fields of a chat completion.
        Raises InvalidAnswerError where no valid answer is found.
        """
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        fixed = {"messages": list(messages), "structured_outputs": self._constraint}
        limit = "close" if options.get("on_token_limit") == "close" else "error"
        body = options | fixed | {"stream": False, "n": 1, "on_token_limit": limit}
        try:
            text = self._post("/v1/chat/completions", body)["choices"][0]["message"]["content"]
        except HttpError as cause:
            if cause.kind != InvalidAnswerError.code:
                raise
            attempt = cause.details.get("partial_text", ""), (str(cause),)
            raise InvalidAnswerError(str(cause), (attempt,)) from None
        if not self._model_class:
            return jsontext.loads(text) if self._is_json else text
        try:
            return self._model_class.model_validate_json(text)
        except ValidationError as cause:
            raise InvalidAnswerError(one_line(cause), ((text, (one_line(cause),)),)) from None


def _on_the_wire(constraint: constraints.Constraint) -> dict[str, Any]:
    match constraint:
        case constraints.Regex(pattern):
            return {"regex": pattern}
        case constraints.Choice(choices):
            return {"choice": list(choices)}
        case constraints.Gbnf(grammar) | constraints.Lark(grammar):
            return {"grammar": grammar}
        case constraints.StructuralTag(tag):
            return {"structural_tag": tag if isinstance(tag, str) else json.dumps(tag)}
    schema = constraints.as_schema(constraint)
    assert schema
    return {"json": schema.schema, "extra_keys": schema.extra_keys}
