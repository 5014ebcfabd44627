r"""A regular expression, as a language for the mask and as a check for the final validation.

A pattern may match anywhere, so `ab` becomes the language "anything, ab, anything", and `^ab`
becomes "ab, anything". Lookahead becomes an intersection. Lookbehind, `\b` and back references are
not translated: the language then allows too much, and the pattern is not `exact`.
"""

import functools
import time

import regex

from goodform.regular import language as lang
from goodform.regular.language import ANY_CHARACTER, ANYTHING, EMPTY, NOTHING, Language
from goodform.regular.search import Reader
from goodform.regular.syntax import Anchor, BackReference, Characters, Group, Node, Repeat, parse

_BACKTRACKING_SECONDS = 0.05
_CHARACTERS_PER_TIME_CHECK = 64
_MAX_UNROLLED = 10_000
_TOO_SLOW = "a pattern takes too long to match"
_PYTHON_ANCHORS = {"^": r"\A", "$": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)"}


class Pattern:
    """Matches anywhere in a text, as JSON Schema has it, unless `whole`."""

    def __init__(self, source: str, *, whole: bool = False) -> None:
        self._tree = parse(source)
        if whole:
            self._tree = Group(((Anchor("^"), self._tree, Anchor("$")),))
        translation = _RegexTranslation()
        at_start, later = translation.before(self._tree, ANYTHING, ANYTHING)
        if at_start is later:
            language = lang.sequence(ANYTHING, later)
        else:
            language = lang.either(at_start, lang.sequence(lang.repeat(ANY_CHARACTER, 1), later))
        self.language = language
        """Every text that matches, and others too unless `exact`."""
        self.exact = translation.exact

    def matches(self, text: str, seconds: float = 1.0) -> bool:
        """Backtracks first, which is usually faster. Raises TimeoutError."""
        deadline = time.monotonic() + seconds
        # The regex module writes out counted repeats, whatever memory that takes.
        if _unrolled_size(self._tree) <= _MAX_UNROLLED:
            try:
                patience = min(seconds, _BACKTRACKING_SECONDS) if self.exact else seconds
                return self._backtracker.search(text, timeout=max(patience, 1e-3)) is not None
            except TimeoutError:
                pass
        return self._matches_language(text, deadline)

    def _matches_language(self, text: str, deadline: float) -> bool:
        reader = Reader()
        rest = self.language
        for start in range(0, len(text), _CHARACTERS_PER_TIME_CHECK):
            stretch = text[start : start + _CHARACTERS_PER_TIME_CHECK]
            end, rest = reader.read(rest, stretch)
            if end < len(stretch):
                return False
            if time.monotonic() > deadline:
                raise TimeoutError(_TOO_SLOW)
        if rest.has_empty and not self.exact:
            # A language that allows too much can rule a text out, but can't confirm it.
            raise TimeoutError(_TOO_SLOW)
        return rest.has_empty

    @functools.cached_property
    def _backtracker(self) -> "regex.Pattern[str]":
        return regex.compile(_python_source(self._tree))


@functools.lru_cache(maxsize=1024)
def pattern(source: str, *, whole: bool = False) -> Pattern:
    return Pattern(source, whole=whole)


class _RegexTranslation:
    """Translates from right to left, since `$` and lookahead are conditions on all that follows.

    Since `^` holds only at the start of the text, every step has two results: `at_start` is what
    may remain of the text if nothing has been read yet, and `later` is what may remain otherwise.
    """

    def __init__(self) -> None:
        self.exact = True

    def before(self, node: Node, at_start: Language, later: Language) -> tuple[Language, Language]:
        """Given the two languages for what follows this node, the two that begin with it."""
        match node:
            case Anchor("^"):
                return at_start, NOTHING
            case Anchor("$"):
                return lang.both(at_start, EMPTY), lang.both(later, EMPTY)
            case Group(options, "(?=" | "(?!" as opener):
                return self._before_lookahead(Group(options), opener == "(?!", at_start, later)
            case Group(options, "(" | "(?:") if _has_assertion(node):
                return self._before_options(options, at_start, later)
            case Repeat(inner, 1, 1) if _has_assertion(node):
                return self._before_options(((inner,),), at_start, later)
            case Repeat(inner, 0, 1) if _has_assertion(node):
                return self._before_options(((inner,), ()), at_start, later)
        consumed = self._consumed(node)
        followed = lang.sequence(consumed, later)
        if at_start is later or not consumed.has_empty:
            return followed, followed
        # The node may match the empty text, after which the match is still at the start.
        if later is NOTHING:
            return at_start, NOTHING
        moved_on = lang.sequence(lang.both(consumed, lang.other_than(EMPTY)), later)
        return lang.either(moved_on, at_start), followed

    def _before_lookahead(
        self, body: Group, is_negative: bool, at_start: Language, later: Language
    ) -> tuple[Language, Language]:
        translation = _RegexTranslation()
        ahead_at_start, ahead_later = translation.before(body, ANYTHING, ANYTHING)
        if not translation.exact:
            self.exact = False
            if is_negative:
                # The complement of a language that allows too much would allow too little.
                return at_start, later
        if is_negative:
            ahead_at_start = lang.other_than(ahead_at_start)
            ahead_later = lang.other_than(ahead_later)
        return lang.both(ahead_at_start, at_start), lang.both(ahead_later, later)

    def _before_options(
        self, options: tuple[tuple[Node, ...], ...], at_start: Language, later: Language
    ) -> tuple[Language, Language]:
        each_at_start = []
        each_later = []
        for items in options:
            option_at_start, option_later = at_start, later
            for item in reversed(items):
                option_at_start, option_later = self.before(item, option_at_start, option_later)
            each_at_start.append(option_at_start)
            each_later.append(option_later)
        return lang.either(*each_at_start), lang.either(*each_later)

    def _consumed(self, node: Node) -> Language:
        """The texts that the node can match, if every assertion in it is taken to hold."""
        match node:
            case Characters(((low, high),)) if low == high:
                return lang.text(chr(low))
            case Characters(ranges):
                return lang.chars(ranges)
            case Group(options, "(" | "(?:"):
                sequences = (lang.sequence(*map(self._consumed, items)) for items in options)
                return lang.either(*sequences)
            case Repeat(inner, fewest, most):
                return lang.repeat(self._consumed(inner), fewest, most)
        self.exact = False
        return ANYTHING if isinstance(node, BackReference) else EMPTY


def _has_assertion(node: Node) -> bool:
    """Whether it holds an anchor or a lookaround."""
    match node:
        case Group(options, opener):
            inner = (item for items in options for item in items)
            return opener not in ("(", "(?:") or any(map(_has_assertion, inner))
        case Repeat(inner_node):
            return _has_assertion(inner_node)
    return isinstance(node, Anchor)


def _unrolled_size(node: Node) -> int:
    """How many nodes it has once its required repeats are written out."""
    match node:
        case Group(options):
            return sum(_unrolled_size(item) for items in options for item in items)
        case Repeat(inner, fewest):
            return max(fewest, 1) * _unrolled_size(inner)
    return 1


def _python_source(node: Node) -> str:
    """The node in the syntax of the `regex` module, with the meaning that ECMA-262 gives it."""
    match node:
        case Characters(ranges):
            listed = "".join(f"\\U{low:08x}-\\U{high:08x}" for low, high in ranges)
            return f"[{listed}]" if listed else "(?!)"
        case Group(options, opener):
            return opener + "|".join("".join(map(_python_source, items)) for items in options) + ")"
        case Repeat(inner, fewest, most):
            return f"(?:{_python_source(inner)}){{{fewest},{'' if most is None else most}}}"
        case Anchor(mark):
            return _PYTHON_ANCHORS[mark]
        case BackReference(group):
            # In ECMA, a group that took no part matches nothing, where Python's would fail.
            return f"(?({group})\\g<{group}>)"
