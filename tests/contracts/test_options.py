import contextlib
import functools
import json
from collections import Counter

import jsonschema
import pytest

from goodform.contracts.catalogue import Catalogue
from goodform.contracts.contract import Contract, validated_contract
from goodform.errors import ContractError, UnknownContractError
from goodform.grammar import JsonSchema
from goodform.schema import json_pointer
from tests.support.schemas import record

WORDS, PARTY = {"type": "string"}, {"$ref": "#/$defs/party"}
SCHEMA = record(note=WORDS, seller=PARTY, others={"type": "array", "items": PARTY}) | {
    "$defs": {"party": record(name=WORDS, known={"type": "boolean"})}
}
WHOLE = {"name": "a", "known": True}


def contract(**sections):
    return validated_contract({"name": "c", "schema": SCHEMA, **sections}, "the test")


@pytest.mark.parametrize(
    ("mode", "fields", "nullable"),
    [
        ("allow", {"/note": "force"}, {"seller", "other"}),
        ("allow", {"/others/*/name": "force"}, {"note", "seller"}),
        ("allow", {"/seller": "force"}, {"note", "other"}),
        ("force", {"/others/*/name": "review"}, {"other"}),
        ("force", {"/seller": "allow", "/seller/name": "force"}, set()),
    ],
)
def test_on_absent_holds_for_one_use_of_a_shared_definition(compiler, mode, fields, nullable):
    options = {pointer: {"on_absent": override} for pointer, override in fields.items()}
    schema = contract(fields=options).run_schema(mode)
    grammar = compiler.compile(JsonSchema(schema))
    for emptied in ("note", "seller", "other", None):
        note = None if emptied == "note" else "n"
        seller = WHOLE | {"name": None} if emptied == "seller" else WHOLE
        other = WHOLE | {"name": None} if emptied == "other" else WHOLE
        data = {"note": note, "seller": seller, "others": [other]}
        allowed = emptied is None or emptied in nullable
        assert jsonschema.Draft202012Validator(schema).is_valid(data) == allowed
        assert grammar.accepts(json.dumps(data)) == allowed


def forcing(schema, mode, **fields):
    options = {
        f"/{name.replace('_', '/')}": {"on_absent": override} for name, override in fields.items()
    }
    return contract(schema=schema, fields=options).run_schema(mode)


def nullable_pointers(compiler, schema, data):
    """Where both the mask and another validator allow a null name."""
    grammar = compiler.compile(JsonSchema(schema))
    other = jsonschema.validators.validator_for(schema)(schema)
    found = set()
    for pointer, _ in json_pointer.walk(data):
        if not pointer.endswith("/name"):
            continue
        emptied = json_pointer.put(data, pointer, None)
        assert grammar.accepts(json.dumps(emptied)) == other.is_valid(emptied), pointer
        if other.is_valid(emptied):
            found.add(json_pointer.parent(pointer))
    return found


@pytest.mark.parametrize(
    ("mode", "fields", "nullable"),
    [
        ("allow", {"row_1_name": "force"}, {"/row/0", "/row/2", "/map/a"}),
        ("force", {"row_1": "allow"}, {"/row/1"}),
        ("allow", {"map": "force"}, {"/row/0", "/row/1", "/row/2"}),
        ("force", {"map": "review"}, {"/map/a"}),
    ],
)
@pytest.mark.parametrize("is_old", [False, True])
def test_on_absent_holds_in_tuples_and_maps(compiler, mode, fields, nullable, is_old):
    first, rest = ("items", "additionalItems") if is_old else ("prefixItems", "items")
    whole = record(
        row={"type": "array", first: [PARTY, PARTY], rest: PARTY},
        map={"type": "object", "additionalProperties": PARTY},
    )
    schema = {"$ref": "#/$defs/whole", "$defs": SCHEMA["$defs"] | {"whole": whole}}
    if is_old:
        schema["$schema"] = "http://json-schema.org/draft-07/schema#"
    data = {"row": [WHOLE] * 3, "map": {"a": WHOLE}}
    assert nullable_pointers(compiler, forcing(schema, mode, **fields), data) == nullable


def test_on_absent_in_a_recursive_definition(compiler):
    node = record(name=WORDS) | {"properties": {"name": WORDS, "next": {"$ref": "#"}}}
    with pytest.raises(ContractError, match="refers to its own root"):
        forcing(node, "allow", name="force")
    node["properties"]["next"] = PARTY
    node = PARTY | {"$defs": {"party": node}}
    data = functools.reduce(lambda inner, _: {"name": "a", "next": inner}, "abcd", {"name": "a"})
    schema = forcing(node, "allow", next_next_next_name="force")
    assert nullable_pointers(compiler, schema, data) == {"/next" * n for n in (0, 1, 2, 4)}
    with pytest.raises(ContractError, match="can't force /next/next and all below it"):
        forcing(node, "allow", next="force")


@pytest.mark.parametrize(
    ("pointer", "options", "message"),
    [
        ("/list/0/name", {"verbatim": True}, "`verbatim` at /list/0/name can't single out item 0"),
        ("/list/0", {"verbatim": False}, r"write \* for the index"),
        ("/list/1/name", {"on_absent": "force"}, "`on_absent` at /list/1/name can't single out"),
        ("/map/a/name", {"verbatim": True}, "can't single out the key 'a' of /map"),
        ("/map/*/name", {"review": "always"}, "stands for a list index, and /map is an object"),
        ("/list/01", {"review": "always"}, "does not declare"),
        ("/list/3", {"review": "always"}, "does not declare"),
        ("/list/2/name", {"review": "always", "require_evidence": True}, None),
        ("/map/a/name", {"approvers": 2}, None),
    ],
)
def test_an_option_that_could_not_take_effect_is_refused(pointer, options, message):
    schema = SCHEMA | record(
        list={"type": "array", "items": PARTY, "maxItems": 3},
        map={"type": "object", "additionalProperties": PARTY},
    )
    with pytest.raises(ContractError, match=message) if message else contextlib.nullcontext():
        contract(schema=schema, fields={pointer: options})


def test_options_are_inherited_and_survive_storage():
    given = contract(fields={"/others": {"review": "always"}, "/others/*/name": {"approvers": 2}})
    for each in (given, Contract.model_validate(given.model_dump(mode="json"))):
        options = each.options("/others/3/name")
        assert (options.review, options.approvers) == ("always", 2)
        assert each.options("/others2").review == "auto"


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"fields": {"/nope": {}}}, "/nope, which the schema does not declare"),
        ({"fields": {"/others/name": {}}}, "does not declare"),
        ({"fields": {"note": {}}}, "such as /note"),
        ({"fields": {"/seller/known": {"verbatim": True}}}, "boolean"),
        ({"fields": {"/note": {"verbatum": True}}}, "verbatum' is not supported"),
        ({"locale": "xx-YY"}, "locale 'xx-YY' is unknown"),
        ({"ladder": {"retries": 4}}, "ladder.retries"),
        ({"rules": [{"name": "r", "check": "note =="}]}, "r"),
        ({"calibration": {"format": 2}}, "calibration.format"),
    ],
)
def test_a_mistake_is_named(sections, message):
    with pytest.raises(ContractError, match=message):
        contract(**sections)


def catalogue(folder, *versions):
    (folder / "party.schema.json").write_text(json.dumps(SCHEMA))
    for number, sections in enumerate(versions):
        values = {"name": "party", "schema": "party.schema.json", **sections}
        (folder / f"{number}.yaml").write_text(json.dumps(values))
    return Catalogue.read(folder)


def test_a_canary_gets_its_share_and_the_same_ids_each_time(tmp_path):
    served = catalogue(tmp_path, {"version": 1}, {"version": 2}, {"version": 3, "canary": 0.2})
    chosen = [served.choose("party", str(n)).version for n in range(2000)]
    assert chosen == [served.choose("party", str(n)).version for n in range(2000)]
    assert Counter(chosen) == {2: pytest.approx(1600, abs=60), 3: pytest.approx(400, abs=60)}
    assert {served.choose("party", None).version for _ in range(200)} == {2, 3}
    assert served.choose("party@1", None).version == 1
    for wanted in ("party@4", "party@", "@1", "other", "party@x"):
        with pytest.raises(UnknownContractError, match="party@1, party@2, party@3"):
            served.choose(wanted, None)


@pytest.mark.parametrize(
    ("versions", "message"),
    [([], "holds no contract"), ([{}, {}], "both party@1"), ([{"canary": 0.1}], "is a canary")],
)
def test_a_folder_that_cannot_be_served(tmp_path, versions, message):
    with pytest.raises(ContractError, match=message):
        catalogue(tmp_path, *versions)
