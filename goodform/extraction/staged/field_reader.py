"""Reads one field of one document: finds its passages, asks the model, and ranks its values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import regex

from goodform.audit.grounding.patterns import matches
from goodform.documents.document import Span
from goodform.engine.language_model import LanguageModel
from goodform.extraction.field_kinds import Kind
from goodform.extraction.staged import asking
from goodform.extraction.staged.candidates import Candidate, Candidates
from goodform.extraction.staged.copy_grammar import NO_VALUE, copy_grammar
from goodform.extraction.staged.passages import Passage, passage_for
from goodform.extraction.staged.priors import Priors
from goodform.extraction.staged.prompts import FieldPrompts
from goodform.extraction.staged.questions import Question
from goodform.extraction.staged.ranking import Option, PassageAnswer, Trust, model_scores
from goodform.extraction.staged.token_shares import SpellingProbability, spelling_probabilities
from goodform.records.record import Reading

_MOST_PASSAGES = 3


@dataclass(frozen=True)
class Asker:
    """The model, and how it is to be asked."""

    model: LanguageModel
    instructions: str
    passage_tokens: int
    audit: bool
    trust: Trust = field(default_factory=Trust)


class FieldReader:
    def __init__(
        self,
        asker: Asker,
        question: Question,
        source: Candidates,
        candidates: Sequence[Candidate],
        priors: Priors,
    ) -> None:
        self.asker = asker
        self.question = question
        self.priors = priors
        self.lines = source.lines
        self.candidates = sorted(candidates, key=priors.of, reverse=True)
        self.unseen = self.candidates
        """Those that the model has not been shown, the likeliest first."""
        self._source = source
        self._unseen_lines: set[int] = set()
        # Any run of words may be the text, and a number or date may have a spelling unknown to us.
        if question.kind is Kind.TEXT or not candidates:
            self._unseen_lines = {
                number
                for number in range(len(self.lines))
                if question.kind is not Kind.DATE or regex.search(r"\d|\p{Lo}", self.lines[number])
            }

    @property
    def is_all_seen(self) -> bool:
        """Whether the model was shown every place that could hold the value."""
        return not (self.unseen or self._unseen_lines)

    async def options(self) -> list[Option]:
        """While null is ahead, the next best passage is tried."""
        options: list[Option] = []
        for _ in range(_MOST_PASSAGES):
            passage = self.passage([each.span for each in self.unseen] or self._unseen_spans())
            options += await self.ask(passage, self.take_shown(passage))
            if self.is_all_seen or max(options, key=lambda option: option.score).candidate:
                break
        return options

    def take_shown(self, passage: Passage) -> list[Candidate]:
        """The candidates that this passage is the first to show."""
        shown = [candidate for candidate in self.unseen if passage.holds(candidate.span)]
        self.unseen = [candidate for candidate in self.unseen if not passage.holds(candidate.span)]
        self._unseen_lines -= passage.numbers
        return shown

    def text_at(self, span: Span) -> Candidate | None:
        return self._source.text_at(span, self.question)

    def passage(self, spans: Iterable[Span], length: int = 1) -> Passage:
        most_tokens = length * self.asker.passage_tokens
        return passage_for(spans, self.lines, most_tokens, self.asker.model.count_tokens)

    async def ask(
        self,
        passage: Passage,
        candidates: Sequence[Candidate],
        earlier: tuple[str, ...] | None = None,
        *,
        allows_runs: bool = True,
    ) -> list[Option]:
        """Null and each candidate, with a score. `earlier` are the items of a list so far."""
        prompts = FieldPrompts(self.question, self.asker.instructions, passage.text)
        texts = []
        if self.question.kind is Kind.TEXT and allows_runs:
            texts = [self.lines.text[start:end] for start, end in passage.stretches()]
        spellings = {spelling for candidate in candidates for spelling in candidate.spellings}
        requests = [prompts.as_json(earlier)]
        if not self.asker.trust.is_trained:
            requests.append(prompts.as_sentence(earlier))
        copies = await asking.ask_for_copies(
            self.asker.model, requests, copy_grammar(spellings, texts), audit=self.asker.audit
        )
        written = list(map(asking.copied_text, copies.attempts))
        runs = [text for text in dict.fromkeys(written) if text not in {*spellings, NO_VALUE, ""}]
        if texts:
            candidates = [*candidates, *filter(None, (self.run_of(text, passage) for text in runs))]
        wordings = [
            spelling_probabilities(attempt.tokens, {*spellings, *runs, NO_VALUE})
            for attempt in copies.attempts
        ]

        def probability(spellings: Iterable[str]) -> float:
            return sum(
                wordings[0].get(each, SpellingProbability()).probability for each in spellings
            )

        answer = PassageAnswer(
            prompts,
            _reading(copies.unconstrained, candidates),
            _reading(written[1] or None, candidates) if len(written) > 1 else None,
            probability([NO_VALUE]),
        )
        scores = zip(candidates, model_scores(candidates, wordings, self.asker.trust), strict=True)
        return [
            Option(None, self.priors.of_null(), answer.null_probability, answer),
            *(
                Option(each, self.priors.of(each) + score, probability(each.spellings), answer)
                for each, score in scores
            ),
        ]

    async def list_goes_on(self, prompts: FieldPrompts, items: tuple[str, ...]) -> float:
        """The probability that another item follows these."""
        return await asking.list_goes_on(self.asker.model, prompts, items)

    def _unseen_spans(self) -> list[Span]:
        """Of lines, those that mention the field most coming first."""
        numbers = sorted(self._unseen_lines or range(len(self.lines)))
        numbers.sort(key=self.priors.mentions.in_line, reverse=True)
        return [self.lines.spans[number] for number in numbers]

    def run_of(self, written: str, passage: Passage) -> Candidate | None:
        """The likeliest place of a run of words that the model chose and no candidate spells."""
        pattern = r"\s+".join(map(regex.escape, written.split()))
        found = map(self.text_at, matches(pattern, self.lines.text, passage.stretches()))
        return max(filter(None, found), key=self.priors.of, default=None)


def _reading(written: str | None, candidates: Sequence[Candidate]) -> Reading | None:
    """In the schema's form, if it spells a candidate."""
    if written is None:
        return None
    if written == NO_VALUE:
        return Reading(None)
    values = (candidate.value for candidate in candidates if written in candidate.spellings)
    return Reading(next(values, written))
