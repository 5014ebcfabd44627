"""A model for staged readings, which copies what a test tells it to."""

import json
import math

from goodform.contracts.contract import validated_contract
from goodform.documents.document import Document
from goodform.engine.requests import Attempt, Candidate, Token
from goodform.extraction.extractor import DocumentExtractor
from goodform.records import record_json
from goodform.settings import Settings
from tests.support.fake_model import FakeModel


class CopyingModel(FakeModel):
    """By a field's name in words, `wanted` has the texts that it copies if a passage has them.

    For any other field it has no opinion. `composed` is its answer to a prompt for several fields.
    """

    context_length = 8192

    def __init__(self, wanted=(), composed=None):
        self.wanted, self.composed, self.requests = dict(wanted), composed, []

    def count_tokens(self, text):
        return len(text) // 3

    def attempt(self, request):
        self.requests.append(request)
        system, lead = request.messages[0].content, request.answer_lead
        if "The value to find" not in system:
            return written(json.dumps(self.composed))
        name = system.partition("The value to find is the ")[2].partition(".")[0]
        passage = " ".join(request.messages[1].content.split())
        left = [text for text in self.wanted.get(name, ()) if text in passage and text not in lead]
        if request.sampling.max_tokens == 1:
            return written(('",' if left else '"]') if lead else "Yes")
        if name not in self.wanted:
            return Attempt("", "length", 0)
        return written(f'{left[0] if left else "N/A"}"')

    @property
    def passages(self):
        return {request.messages[1].content for request in self.requests if request.answer_lead}


def written(text):
    piece = Candidate(0, text.encode(), math.log(0.9))
    return Attempt(text, "stop", 1, (Token(*vars(piece).values(), (piece,)),))


async def extracted(model, schema, text, terms=(), **settings):
    contract = validated_contract({"name": "c", "schema": schema, **dict(terms)}, "the test")
    record = await DocumentExtractor(model, contract, Settings(**settings)).extract(
        Document("1", "1", text)
    )
    return json.loads(json.dumps(record_json.to_json(record)))
