"""A regular expression, as a language for the mask and as a check for the final validation."""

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
_PYTHON_ANCHORS = {"^": r"\A", "$": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)"}


class Pattern:
    """Matches anywhere in a text, as JSON Schema has it, unless `whole`."""

    def __init__(self, source: str, *, whole: bool = False) -> None:
        self._tree = parse(source)
        if whole:
            self._tree = Group(((Anchor("^"), self._tree, Anchor("$")),))
        translation = _RegexTranslation()
        at_start, later = translation.before(self._tree, ANYTHING, ANYTHING)
        self.language = lang.either(at_start, lang.sequence(lang.repeat(ANY_CHARACTER, 1), later))
        """Every text that matches, and others too unless `exact`."""
        if at_start is later:
            self.language = lang.sequence(ANYTHING, later)
        self.exact = translation.exact

    def matches(self, text: str, seconds: float = 1.0) -> bool:
        """Raises TimeoutError."""
        deadline = time.monotonic() + seconds
        # The regex module writes out counted repeats, whatever memory that takes.
        if _unrolled_size(self._tree) <= _MAX_UNROLLED:
            try:
                patience = min(seconds, _BACKTRACKING_SECONDS) if self.exact else seconds
                return self._backtracker.search(text, timeout=max(patience, 1e-3)) is not None
            except TimeoutError:
                pass
        reader, rest = Reader(), self.language
        for start in range(0, len(text), _CHARACTERS_PER_TIME_CHECK):
            chunk = text[start : start + _CHARACTERS_PER_TIME_CHECK]
            end, rest = reader.read(rest, chunk)
            if end < len(chunk):
                return False
            if time.monotonic() > deadline:
                break
        else:
            if self.exact or not rest.has_empty:
                return rest.has_empty
        raise TimeoutError("a pattern takes too long to match")

    @functools.cached_property
    def _backtracker(self) -> "regex.Pattern[str]":
        return regex.compile(_python_source(self._tree))


@functools.lru_cache(maxsize=1024)
def pattern(source: str, *, whole: bool = False) -> Pattern:
    return Pattern(source, whole=whole)


class _RegexTranslation:
    """Works from the right, since `$` and lookahead are conditions on all that follows."""

    def __init__(self) -> None:
        self.exact = True

    def before(self, node: Node, at_start: Language, later: Language) -> tuple[Language, Language]:
        """This node and then the rest, for a match at the text's start and for one further on."""
        match node:
            case Anchor("^"):
                return at_start, NOTHING
            case Anchor("$"):
                return lang.both(at_start, EMPTY), lang.both(later, EMPTY)
            case Group(options, "(?=" | "(?!" as opener):
                inner = _RegexTranslation()
                ahead = inner.before(Group(options), ANYTHING, ANYTHING)
                self.exact &= inner.exact
                if opener == "(?!":
                    if not inner.exact:
                        return at_start, later
                    ahead = lang.other_than(ahead[0]), lang.other_than(ahead[1])
                return lang.both(ahead[0], at_start), lang.both(ahead[1], later)
            case Group(options, "(" | "(?:") if _has_assertion(node):
                results = []
                for items in options:
                    rest = at_start, later
                    for item in reversed(items):
                        rest = self.before(item, *rest)
                    results.append(rest)
                return lang.either(*(r[0] for r in results)), lang.either(*(r[1] for r in results))
            case Repeat(inner_node, 0 | 1 as fewest, 1) if _has_assertion(node):
                choices = ((inner_node,),) if fewest else ((inner_node,), ())
                return self.before(Group(choices), at_start, later)
        own = self._consumed(node)
        followed = lang.sequence(own, later)
        if at_start is later or not own.has_empty:
            return followed, followed
        if later is NOTHING:
            return at_start, NOTHING
        moved_on = lang.sequence(lang.both(own, lang.other_than(EMPTY)), later)
        return lang.either(moved_on, at_start), followed

    def _consumed(self, node: Node) -> Language:
        match node:
            case Characters(((low, high),)) if low == high:
                return lang.text(chr(low))
            case Characters(ranges):
                return lang.chars(ranges)
            case Group(options, "(" | "(?:"):
                return lang.either(*(lang.sequence(*map(self._consumed, o)) for o in options))
            case Repeat(inner, fewest, most):
                return lang.repeat(self._consumed(inner), fewest, most)
        self.exact = False
        return ANYTHING if isinstance(node, BackReference) else EMPTY


def _has_assertion(node: Node) -> bool:
    match node:
        case Group(options, opener):
            inner = (item for items in options for item in items)
            return opener not in ("(", "(?:") or any(map(_has_assertion, inner))
        case Repeat(inner_node):
            return _has_assertion(inner_node)
    return isinstance(node, Anchor)


def _unrolled_size(node: Node) -> int:
    match node:
        case Group(options):
            return sum(_unrolled_size(item) for items in options for item in items)
        case Repeat(inner, fewest):
            return max(fewest, 1) * _unrolled_size(inner)
    return 1


def _python_source(node: Node) -> str:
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
