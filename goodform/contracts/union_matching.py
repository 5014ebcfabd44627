"""Pairs the branches of a union in two versions of a schema, whatever their order."""

import json
from dataclasses import dataclass

from goodform import jsontext
from goodform.schema.walker import SchemaNode

_STRUCTURAL_KEYWORDS = {"anyOf", "oneOf", "allOf", "properties", "$defs"}
_MAX_NAMES_SHOWN = 5


@dataclass(frozen=True)
class UnionMatch:
    """Each node is a single branch."""

    pairs: list[tuple[SchemaNode, SchemaNode]]
    """An old branch and the new one that it became, the most alike first."""
    removed: list[SchemaNode]
    added: list[SchemaNode]


def match_branches(old: SchemaNode, new: SchemaNode) -> UnionMatch:
    """Branches whose tags differ are never paired, unless they are the only ones."""
    old_left = dict(enumerate(old.alternatives()))
    new_left = dict(enumerate(new.alternatives()))
    if len(old_left) == len(new_left) == 1:
        return UnionMatch([(old, new)], [], [])
    old_traits = [_traits(branch) for branch in old_left.values()]
    new_traits = [_traits(branch) for branch in new_left.values()]
    candidates = sorted(
        (-before.likeness(after), old_index, new_index)
        for old_index, before in enumerate(old_traits)
        for new_index, after in enumerate(new_traits)
        if not before.tags_conflict(after)
    )
    pairs = []
    for _, old_index, new_index in candidates:
        if old_index in old_left and new_index in new_left:
            pairs.append((old_left.pop(old_index), new_left.pop(new_index)))
    return UnionMatch(pairs, list(old_left.values()), list(new_left.values()))


def describe_branch(kind: str, branch: SchemaNode) -> str:
    """Names a branch for a person, by its tags or else by its keys."""
    keys = sorted(branch.property_names())
    if not keys:
        return f"a kind of {kind}"
    tags = [f"{name} = {value}" for name, value in sorted(_tags(branch).items())]
    return f"the {kind} with {', '.join((tags or keys)[:_MAX_NAMES_SHOWN])}"


@dataclass(frozen=True)
class _BranchTraits:
    """What tells one branch of a union from the others."""

    tags: dict[str, str]
    features: set[tuple[str, ...]]
    """Its keys, its tags and its keywords."""

    def likeness(self, other: "_BranchTraits") -> float:
        """The share of their features that both have."""
        combined = self.features | other.features
        return len(self.features & other.features) / len(combined) if combined else 0

    def tags_conflict(self, other: "_BranchTraits") -> bool:
        shared = self.tags.keys() & other.tags.keys()
        return any(self.tags[name] != other.tags[name] for name in shared)


def _traits(branch: SchemaNode) -> _BranchTraits:
    tags = _tags(branch)
    features: set[tuple[str, ...]] = {("key", name) for name in branch.property_names()}
    features |= {("tag", name, value) for name, value in tags.items()}
    for part in branch.branches[0].parts:
        for keyword in part.keys() - _STRUCTURAL_KEYWORDS:
            if isinstance(keyword, str):
                features.add(("keyword", keyword, json.dumps(part[keyword], sort_keys=True)))
    return _BranchTraits(tags, features)


def _tags(branch: SchemaNode) -> dict[str, str]:
    """The keys that can have only one value, with that value as JSON."""
    tags = {}
    for name in branch.property_names():
        member = branch.member(name)
        choices = member.choices()
        if len(member.branches) == 1 and len(choices) == 1:
            tags[name] = jsontext.dumps(choices[0])
    return tags
