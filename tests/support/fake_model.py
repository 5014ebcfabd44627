"""A language model whose answers a test writes, for cases that no real one gives on demand."""

from abc import abstractmethod

from goodform.engine.language_model import Capabilities, LanguageModel
from goodform.engine.requests import Answer


class FakeModel(LanguageModel):
    """Counts a token for each character of a text, and none for the rest of a prompt."""

    context_length = 4096
    capabilities = Capabilities()

    @abstractmethod
    def attempt(self, request): ...

    def count_prompt_tokens(self, request):
        return 0

    def count_tokens(self, text):
        return len(text)

    async def generate(self, request):
        yield Answer(0, 0, (self.attempt(request),))
