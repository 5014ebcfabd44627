"""Where one sequence stands in its grammar."""

from collections.abc import Sequence

import xgrammar

from goodform.errors import MaskError


class MaskState:
    def __init__(self, grammar: xgrammar.CompiledGrammar) -> None:
        self.matcher = xgrammar.GrammarMatcher(grammar)
        self._accepted = 0

    def catch_up(self, tokens: Sequence[int]) -> None:
        """Follow the sequence's own token list.

        The list is the only safe source: a preempted sequence returns with output to replay, and
        a chunked prefill samples tokens that are then dropped.
        """
        if len(tokens) < self._accepted:
            self.matcher.rollback(self._accepted - len(tokens))
            self._accepted = len(tokens)
        while self._accepted < len(tokens):
            token = tokens[self._accepted]
            if self.matcher.is_terminated() or not self.matcher.accept_token(token):
                raise MaskError(f"the grammar does not allow token {token} at {self._accepted}")
            self._accepted += 1
