"""Compiles constraints for one vocabulary, in the caller's own process."""

import copy

from goodform.errors import MaskError
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.checking import Checker
from goodform.grammar.constraints import Constraint
from goodform.grammar.masks.mask import Mask, MaskMaker
from goodform.grammar.planning import make_plan
from goodform.model_files import ModelFiles


class Grammar:
    """A compiled constraint. Get one from `Compiler.compile`."""

    def __init__(self, mask: Mask, checker: Checker) -> None:
        self._mask = mask
        self._checker = checker
        self.backend: str = mask.plan.backend
        """The library that fills the masks: `xgrammar` or `llguidance`."""
        self.deferred = mask.plan.deferred
        """Keywords that only the final validation enforces. Empty when the mask is exact."""

    def accepts(self, text: str) -> bool:
        """Whether the token masks alone allow this whole text."""
        vocabulary = self._mask.vocabulary
        data = text.encode(errors="surrogatepass")
        tokens = [*vocabulary.spell(data), vocabulary.stop_tokens[0]]
        try:
            return self._mask.allowed_tokens(tokens) == len(tokens)
        except MaskError:
            return False

    def errors(self, text: str) -> list[str]:
        """What the final validation finds. Empty when the text is valid."""
        return self._checker.errors(text)


class Compiler:
    """Needs a model's tokenizer, and neither Ray nor vLLM. Get one from `for_model`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._masks = MaskMaker(vocabulary)

    @classmethod
    def for_model(cls, model: str) -> "Compiler":
        files = ModelFiles.find(model)
        compiler = cls(Vocabulary.of(files, files.load_tokenizer()))
        compiler._masks.warm_up()
        return compiler

    def compile(self, constraint: Constraint) -> Grammar:
        """Raises ConstraintError for a constraint that can't be used."""
        mask = self._masks.make(make_plan(constraint))
        # The checker reads the constraint later, by when the caller may have changed it.
        return Grammar(mask, Checker(copy.deepcopy(constraint)))
