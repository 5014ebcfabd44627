from goodform.contracts.union_matching import describe_branch, match_branches
from goodform.schema.document import SchemaDocument
from goodform.schema.walker import SchemaNode
from tests.support.schemas import record

TEXT = {"type": "string"}
CAT, DOG, FISH = (record(kind={"const": kind}, name=TEXT) for kind in ("cat", "dog", "fish"))


def union(*options):
    return SchemaNode.root(SchemaDocument({"anyOf": list(options)}))


def described(branches):
    return [describe_branch("object", branch) for branch in branches]


def test_branches_with_different_tags_are_not_paired():
    matched = match_branches(union(CAT, DOG), union(FISH, CAT))
    assert [described(pair) for pair in matched.pairs] == [['the object with kind = "cat"'] * 2]
    assert described(matched.removed) == ['the object with kind = "dog"']
    assert described(matched.added) == ['the object with kind = "fish"']


def test_the_only_branches_are_paired_whatever_their_tags():
    assert len(match_branches(union(CAT), union(DOG)).pairs) == 1


def test_branches_without_tags_are_paired_by_their_keys():
    old = union(record(a=TEXT, b=TEXT), record(x=TEXT))
    new = union(record(x=TEXT), record(a=TEXT, c=TEXT))
    assert [described(pair) for pair in match_branches(old, new).pairs] == [
        ["the object with x", "the object with x"],
        ["the object with a, b", "the object with a, c"],
    ]
