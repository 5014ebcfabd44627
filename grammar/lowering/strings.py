"""The strings that a conjunction allows.

Each keyword is a regular language, and the shape has their intersection. For example,
`{"pattern": "^a", "maxLength": 3}` is both "a, then anything" and "0 to 3 characters".
"""

from goodform.grammar.emptiness import is_empty
from goodform.grammar.lowering.shapes import Text
from goodform.regular import language as lang
from goodform.regular.language import ANY_CHARACTER, Language
from goodform.regular.pattern import pattern
from goodform.regular.syntax import MAX_COUNT
from goodform.schema.conjunction import Conjunction, InternalKeyword
from goodform.schema.formats import FORMATS, format_pattern


def string_shapes(branch: Conjunction, deferred: set[str]) -> list[Text]:
    """Adds to `deferred` the keywords that the shapes don't enforce."""
    conditions = []
    formats = [name for name in branch.values("format") if name in FORMATS]
    for name in formats:
        if known := format_pattern(name):
            conditions.append(known.language)
        else:
            deferred.add("format")
    for regex in map(pattern, branch.values("pattern")):
        conditions.append(regex.language)
        if not regex.exact:
            deferred.add("pattern")
    shortest, longest = branch.counts("Length")
    if longest is not None and shortest > longest:
        return []
    if shortest > MAX_COUNT:
        deferred.add("minLength")
        shortest = MAX_COUNT
    # Counting characters slows the mask, so it is left out where the other keywords imply it.
    implied_shortest, implied_longest = lang.both(*conditions).lengths
    if shortest > implied_shortest or (longest is not None and longest < implied_longest):
        most = None if longest is None else min(longest, MAX_COUNT)
        conditions.append(lang.repeat(ANY_CHARACTER, shortest, most))
    language = lang.both(*conditions, lang.other_than(_forbidden(branch)))
    return [] if is_empty(language) else [Text(language, min(formats, default=None))]


def _forbidden(branch: Conjunction) -> Language:
    """The strings that a negation has ruled out."""
    options = [pattern(source).language for source in branch.values(InternalKeyword.NOT_PATTERN)]
    for identities in branch.values(InternalKeyword.NOT_ENUM):
        options += [lang.text(value) for _, value in identities if isinstance(value, str)]
    return lang.either(*options)
