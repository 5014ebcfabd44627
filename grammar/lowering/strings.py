"""The strings that a conjunction allows."""

from goodform.grammar.emptiness import is_empty
from goodform.grammar.lowering.shapes import Text
from goodform.regular import language as lang
from goodform.regular.language import ANY_CHARACTER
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
    for own in map(pattern, branch.values("pattern")):
        conditions.append(own.language)
        if not own.exact:
            deferred.add("pattern")
    shortest, longest = branch.counts("Length")
    if longest is not None and shortest > longest:
        return []
    if shortest > MAX_COUNT:
        deferred.add("minLength")
        shortest = MAX_COUNT
    least, most = lang.both(*conditions).lengths
    if shortest > least or (longest is not None and longest < most):
        conditions.append(lang.repeat(ANY_CHARACTER, shortest, longest and min(longest, MAX_COUNT)))
    forbidden = [pattern(source).language for source in branch.values(InternalKeyword.NOT_PATTERN)]
    for identities in branch.values(InternalKeyword.NOT_ENUM):
        forbidden += [lang.text(value) for _, value in identities if isinstance(value, str)]
    language = lang.both(*conditions, lang.other_than(lang.either(*forbidden)))
    return [] if is_empty(language) else [Text(language, min(formats, default=None))]
