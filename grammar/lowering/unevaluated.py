"""Finds the parts of a conjunction that `unevaluatedProperties` or `unevaluatedItems` can see.

In `{"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false}` the keyword sees the
schema under `allOf`, which evaluates "a", so it forbids only the other keys. Had the two been
siblings in one `allOf`, it would forbid "a" too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from goodform.schema.conjunction import Conjunction
from goodform.schema.document import SchemaDocument
from goodform.schema.keywords import IN_PLACE, subschemas


@dataclass(frozen=True)
class Unevaluated:
    """A schema for the keys or items that no part in `scope` evaluates."""

    schema: Any
    scope: Conjunction


def unevaluated(
    document: SchemaDocument, branch: Conjunction, keyword: str, deferred: set[str]
) -> Iterator[Unevaluated]:
    """Each use of the keyword that the mask can enforce. For any other, the keyword is deferred."""
    for part in branch.parts:
        if part.get(keyword, True) is True:
            continue
        scope = _scope(document, branch, part)
        if scope.present("anyOf", "contains", "if"):
            # What these evaluate depends on the value: every option of an anyOf that holds does.
            deferred.add(keyword)
        # The same keyword further in has evaluated everything already.
        elif not any(keyword in inner for inner in scope.parts[1:]):
            yield Unevaluated(part[keyword], scope)


def _scope(document: SchemaDocument, branch: Conjunction, outer: dict[str, Any]) -> Conjunction:
    """The part `outer`, and then the parts of the branch that it leads to."""
    in_branch = {id(part) for part in branch.parts}
    found = {id(outer): outer}
    pending = [outer]
    while pending:
        node = pending.pop()
        for child in (*subschemas(node, IN_PLACE), *document.targets(node)):
            if id(child) in in_branch and id(child) not in found:
                found[id(child)] = child
                pending.append(child)
    return Conjunction(tuple(found.values()))
