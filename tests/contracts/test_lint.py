import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from goodform.cli.main import app
from goodform.contracts.contract import Contract
from goodform.contracts.diff import changes
from goodform.contracts.lint_warnings import find_warnings
from goodform.errors import ContractError

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}


def obj(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def contract(schema, **more):
    return Contract(name="c", schema=schema, **more)


def warned(schema, **more):
    return {(found.code, found.pointer) for found in find_warnings(contract(schema, **more))}


def changed(old, new):
    return [(c.code, c.pointer, c.breaks) for c in changes(old, new, versioned=False)]


def test_warnings_reach_through_references_lists_and_recursion():
    node = obj(["size"], size={"enum": ["s", "m"]}, parts={"items": {"$ref": "#/$defs/node"}})
    schema = obj(["tree"], tree={"$ref": "#/$defs/node"}) | {"$defs": {"node": node}}
    assert warned(schema) == {
        *(("open_object", pointer) for pointer in ("", "/tree", "/tree/parts/*")),
        *(("missing_description", pointer) for pointer in ("/tree", "/tree/size", "/tree/parts")),
        ("cannot_be_absent", "/tree/size"),
        ("enum_without_fallback", "/tree/size"),
        ("unbounded_array", "/tree/parts"),
    }
    written_at = {found.pointer: found.schema_pointer for found in find_warnings(contract(schema))}
    assert written_at["/tree/size"] == "/$defs/node/properties/size"
    assert ("cannot_be_absent", "/tree/size") not in warned(schema, on_absent="review")


def test_a_careful_schema_has_no_warnings():
    fields = {
        "name": {"anyOf": [TEXT, NULL]},
        "size": {"enum": ["s", "other", None]},
        "tags": {"type": "array", "items": {"enum": ["a", "Not stated"]}, "maxItems": 9},
        "pair": {"type": "array", "prefixItems": [TEXT, TEXT], "items": False},
    }
    described = {name: field | {"description": "x"} for name, field in fields.items()}
    schema = obj([*fields, "kind"], kind={"const": "a"}, **described)
    assert warned(schema | {"additionalProperties": False}) == set()


CAT, DOG = (obj(["kind"], kind={"const": kind}, age=NUMBER) for kind in ("cat", "dog"))


@pytest.mark.parametrize(
    ("old", "new", "forwards", "backwards"),
    [
        (TEXT, {"anyOf": [TEXT, NULL]}, "now_nullable", "no_longer_nullable"),
        ({"type": "integer"}, NUMBER, "type_changed", "type_changed"),
        (TEXT, {"type": ["string", "array"]}, "type_changed", "type_changed"),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, "enum_value_added", "enum_value_removed"),
        ({"enum": ["a"]}, TEXT, "enum_removed", "enum_added"),
        (TEXT | {"maxLength": 3}, TEXT, "bound_loosened", "bound_tightened"),
        (
            NUMBER | {"exclusiveMinimum": 0},
            NUMBER | {"minimum": 0},
            "bound_loosened",
            "bound_tightened",
        ),
        (NUMBER | {"maximum": 5}, NUMBER | {"maximum": 9}, "bound_loosened", "bound_tightened"),
        (TEXT | {"format": "date"}, TEXT, "constraint_changed", "constraint_changed"),
        ({"oneOf": [DOG]}, {"oneOf": [CAT, DOG]}, "branch_added", "branch_removed"),
        (obj(["x"], x=TEXT), obj(x=TEXT), "no_longer_required", "now_required"),
        (obj(["x"], x=TEXT), obj(), "field_removed", "required_field_added"),
    ],
)
def test_wider_breaks_consumers_and_narrower_the_contract(old, new, forwards, backwards):
    def inside(schema):
        listed = {"type": "array", "items": {"$ref": "#/$defs/it"}}
        return contract(obj(a=listed) | {"$defs": {"it": schema}})

    pointer = "/a/*/x" if "properties" in old else "/a/*"
    assert changed(inside(old), inside(new)) == [(forwards, pointer, "consumers")]
    assert changed(inside(new), inside(old)) == [(backwards, pointer, "contract")]


def test_rewriting_a_schema_changes_nothing():
    old = obj(a={"type": ["string", "null"]}, pet={"oneOf": [CAT, DOG]}, e={"enum": [1, 2]})
    new = obj(
        e={"oneOf": [{"const": 2}, {"const": 1.0}]},
        pet={"anyOf": [{"$ref": "#/$defs/dog"}, {"allOf": [CAT]}]},
        a={"anyOf": [NULL, TEXT]},
        b=TEXT,
    )
    found = changed(contract(old), contract(new | {"$defs": {"dog": DOG}}))
    assert found == [("field_added", "/b", None)]


def test_recursion_and_shared_definitions_end():
    def tree(leaf):
        return contract(obj(value=leaf, next={"anyOf": [{"$ref": "#"}, NULL]}))

    assert changed(tree(TEXT), tree(NUMBER)) == [("type_changed", "/value", "consumers")]

    def doubling(leaf):
        links = [{"$ref": f"#/$defs/{n + 1}"} for n in range(30)]
        levels = {str(n): obj(a=link, b=link) for n, link in enumerate(links)}
        return contract({"$ref": "#/$defs/0", "$defs": levels | {"30": leaf}})

    assert {code for code, *_ in changed(doubling(TEXT), doubling(NUMBER))} == {"type_changed"}


def test_rules_options_and_versions():
    schema = obj(a=NUMBER, b=TEXT)
    rules = [{"name": name, "check": "a > 0"} for name in ("kept", "edited", "gone")]
    old = contract(schema, rules=rules, fields={"/b": {"verbatim": True}})
    new = contract(
        schema,
        rules=[rules[0], {"name": "edited", "check": "a > 1"}, {"name": "new", "check": "true"}],
        fields={"/a": {"review": "always"}},
        instructions="Be brief.",
    )
    assert [(c.code, c.pointer, c.breaks) for c in changes(old, new)] == [
        ("rule_changed", "", "consumers"),
        ("rule_removed", "", "consumers"),
        ("rule_added", "", "contract"),
        ("option_changed", "/b", "consumers"),
        ("option_changed", "/a", "contract"),
        ("version_not_raised", "", "contract"),
        ("setting_changed", "", None),
    ]
    raised = changes(old, new.model_copy(update={"version": 2}))
    assert "version_not_raised" not in [change.code for change in raised]
    assert changes(old, old) == []


@pytest.fixture
def files(tmp_path):
    tags = {"type": "array", "items": TEXT, "uniqueItems": True}
    (tmp_path / "new.json").write_text(json.dumps(obj(**{"tags": tags, "\x1b[2J": TEXT})))
    (tmp_path / "old.json").write_text(json.dumps(obj(tags=tags)))
    (tmp_path / "c.yaml").write_text("schema: new.json\nversion: 2")
    return {path.stem: str(path) for path in tmp_path.iterdir()}


def invoke(*arguments):
    return CliRunner().invoke(app, ["check", *arguments])


def test_exit_codes_and_json(files):
    result = invoke(files["c"], "--against", files["old"], "--format", "json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["kind"], found["deferred"]) == (0, "contract", ["uniqueItems"])
    assert invoke(files["old"], "--against", files["new"]).exit_code == 3
    assert invoke(files["old"], "--strict").exit_code == 3


def test_a_model_gives_the_whole_compile_time(files, random_model):
    assert "grammar and token masks" in invoke(files["old"], "--model", str(random_model)).stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [("[1]", "neither"), ("{", "line 1"), ('{"$ref": "#/x"}', "not in this"), ("{}", "no fields")],
)
def test_an_unusable_file(tmp_path, content, message):
    (tmp_path / "s.json").write_text(content)
    with pytest.raises(ContractError, match=message):
        raise invoke(str(tmp_path / "s.json")).exception


def test_text_without_the_engine_installed(files):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv.pop().split()))\n"
        "from goodform.cli.main import main; main()"
    )
    missing = "ray vllm torch transformers xgrammar"
    command = [sys.executable, "-c", code, "check", files["new"], "--model", "./m", missing]
    shown = subprocess.check_output(command, text=True)
    assert all(part in shown for part in ("xgrammar", "uniqueItems", "grammar only", "install"))
    assert "\x1b" not in shown
