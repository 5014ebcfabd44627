"""The final validation of an answer, for each kind of constraint."""

import functools

from goodform.errors import MaskError, one_line
from goodform.grammar.backends.vocabulary import BYTES, new_bits
from goodform.grammar.constraints import Choice, Constraint, Regex, StructuralTag, as_schema
from goodform.grammar.lowering.closing import Closer, Ending
from goodform.grammar.lowering.json_schema import lower
from goodform.grammar.lowering.tags import Tags
from goodform.grammar.masks.mask import Mask, MaskMaker, MaskState
from goodform.grammar.planning import make_plan
from goodform.regular.pattern import pattern
from goodform.schema.document import SchemaDocument
from goodform.schema.validation import MAX_SECONDS, Validator

[_END] = BYTES.stop_tokens
_BYTE_MASKS = MaskMaker(BYTES)


class Checker:
    """Validates answers against a constraint that is known to compile. It prepares lazily."""

    def __init__(self, constraint: Constraint) -> None:
        self._constraint = constraint
        self._schema = as_schema(constraint)

    def errors(self, text: str) -> list[str]:
        if self._schema:
            return self._validator.text_errors(text)
        try:
            return self._text_errors(text)
        except (MaskError, TimeoutError, RecursionError, UnicodeError) as cause:
            return [f"validation could not finish: {one_line(cause)}"]

    def may_go_on(self, text: str) -> bool:
        """Whether more could follow this valid text."""
        if self._schema:
            return text[-1].isdigit()
        if isinstance(self._constraint, Choice):
            return any(c != text and c.startswith(text) for c in self._constraint.choices)
        state = MaskState(self._byte_mask)
        bits = new_bits(BYTES)
        state.catch_up(text.encode())
        state.fill(bits)
        # The words before the stop token's hold the 256 bytes.
        return bool(bits[: _END // 32].any())

    def close(self, text: str) -> Ending | None:
        """A minimal ending that makes cut-off JSON valid, if one is found."""
        if not self._schema:
            return None
        ending = self._closer.close(text)
        if not ending or self.errors(text + ending.text):
            return None
        return ending

    def _text_errors(self, text: str) -> list[str]:
        match self._constraint:
            case Regex(source):
                fits = pattern(source, whole=True).matches(text, MAX_SECONDS)
                return [] if fits else [f"the text does not match {source[:200]!r}"]
            case Choice(choices):
                return [] if text in choices else ["the text is none of the choices"]
            case StructuralTag():
                return self._tags.errors(text)
        return self._grammar_errors(text)

    def _grammar_errors(self, text: str) -> list[str]:
        """Runs the text through the grammar's mask, one byte at a time."""
        data = text.encode()
        count = self._byte_mask.allowed_tokens([*data, _END])
        if count < len(data):
            characters = len(data[:count].decode(errors="ignore"))
            return [f"the text leaves the grammar after {characters} characters"]
        return [] if count > len(data) else ["the text ends before the grammar does"]

    @functools.cached_property
    def _document(self) -> SchemaDocument:
        assert self._schema
        return SchemaDocument(self._schema.schema)

    @functools.cached_property
    def _validator(self) -> Validator:
        return Validator(self._document)

    @functools.cached_property
    def _closer(self) -> Closer:
        assert self._schema
        return Closer(lower(self._document, extra_keys=self._schema.extra_keys == "allow").shapes)

    @functools.cached_property
    def _tags(self) -> Tags:
        assert isinstance(self._constraint, StructuralTag)
        return Tags(self._constraint.tag)

    @functools.cached_property
    def _byte_mask(self) -> Mask:
        return _BYTE_MASKS.make(make_plan(self._constraint))
