import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pydantic
import pytest

from goodform.contracts.nullable import make_nullable
from goodform.errors import InputError
from tests.pipelines.export.reading import FORMATS, column, list_of, object_of, read

TEXT, INTEGER, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
CENTS = {"type": "number", "multipleOf": 0.01}
DATE, MOMENT = TEXT | {"format": "date"}, TEXT | {"format": "date-time"}
DECIMAL = {"anyOf": [NUMBER, TEXT | {"pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}]}
AMOUNT = {"anyOf": [NUMBER, TEXT | {"pattern": r"^-?\d+\.\d{2}$"}]}
LONG = "12345678901234567890.123456789"


@pytest.mark.parametrize(
    ("schema", "arrow", "value", "expected"),
    [
        (TEXT, pa.string(), "007", "007"),
        ({"type": "boolean"}, pa.bool_(), False, False),
        (INTEGER, pa.int64(), 2**63 - 1, 2**63 - 1),
        (INTEGER, pa.int64(), 3.0, 3),
        (INTEGER | {"maximum": 10**30}, pa.decimal128(38, 0), 10**30 - 1, 10**30 - 1),
        (NUMBER, pa.float64(), 0.1, 0.1),
        (NUMBER, pa.float64(), 0, 0.0),
        (CENTS, pa.decimal128(38, 2), 19.99, Decimal("19.99")),
        (DECIMAL, pa.decimal128(38, 18), LONG, Decimal(LONG)),
        (DECIMAL, pa.decimal128(38, 18), 0.1, Decimal("0.1")),
        (AMOUNT, pa.decimal128(38, 18), "-1.10", Decimal("-1.1")),
        ({"anyOf": [NUMBER, TEXT]}, pa.string(), "n/a", "n/a"),
        (DATE, pa.date32(), "2024-02-29", date(2024, 2, 29)),
        (
            MOMENT,
            pa.timestamp("us", "UTC"),
            "2024-01-01T01:00:00+02:00",
            datetime(2023, 12, 31, 23, tzinfo=UTC),
        ),
        ({"enum": ["a", "b"]}, pa.string(), "a", "a"),
        ({"enum": [1, 2]}, pa.int64(), 2, 2),
        ({"enum": [True, "a"]}, pa.string(), "a", '"a"'),
        (list_of(DATE), pa.list_(pa.date32()), ["2024-01-02"], [date(2024, 1, 2)]),
        (object_of(a=INTEGER), pa.struct({"a": pa.int64()}), {}, {"a": None}),
        ({"type": "object", "additionalProperties": INTEGER}, pa.string(), {"k": 1}, '{"k": 1}'),
        ({"anyOf": [object_of(a=TEXT), object_of(b=TEXT)]}, pa.string(), {"b": ""}, '{"b": ""}'),
        (
            {"type": "array", "prefixItems": [NUMBER, NUMBER], "maxItems": 2},
            pa.list_(pa.float64()),
            [1, 2.5],
            [1.0, 2.5],
        ),
        ({}, pa.string(), [1], "[1]"),
    ],
)
def test_the_schema_decides_the_type(make_run, export, schema, arrow, value, expected):
    widened = make_nullable(object_of(x=schema))
    full = export(make_run(widened, [{"x": value}, {"x": None}, {}]), "full.parquet")
    empty = export(make_run(widened), "empty.parquet")
    assert pq.read_schema(full).field("x").type == arrow
    assert pq.read_schema(empty) == pq.read_schema(full)
    assert column(full, "x") == [expected, None, None]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (INTEGER, 2**63),
        (NUMBER, 2**53 + 1),
        (CENTS, 0.001),
        (CENTS, 1e37),
        (DECIMAL, "0.1234567890123456789"),
        (DATE, "2023-02-29"),
        (MOMENT, "2024-01-01T00:00:00.123456789Z"),
        (MOMENT, "2016-12-31T23:59:60Z"),
    ],
)
def test_a_value_is_never_changed_to_fit(make_run, export, tmp_path, schema, value):
    run = make_run(object_of(x=list_of(schema)), [{"x": [value]}])
    with pytest.raises(InputError, match=r"in:0: /x/\* is .* add --as-text '/x/\*'"):
        export(run, "out.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["run0"]
    assert column(export(run, "out.parquet", as_text=["/x/*"]), "x") == [[str(value)]]


def test_a_pydantic_model_with_decimals_and_recursion(make_run, export):
    class Part(pydantic.BaseModel):
        price: Decimal
        parts: list["Part"]

    inner = {"price": 1, "parts": []}
    run = make_run(make_nullable(Part.model_json_schema()), [{"price": LONG, "parts": [inner]}])
    [row] = read(export(run, "out.parquet"))
    assert Decimal(row["price"]) == Decimal(LONG)
    assert list(map(json.loads, row["parts"])) == [inner]


def test_shared_definitions_do_not_unfold_without_end(make_run, export):
    below = [{"$ref": f"#/$defs/{n + 1}"} for n in range(30)]
    levels = {str(n): object_of(a=ref, b=ref, c=ref) for n, ref in enumerate(below)}
    run = make_run({"$defs": levels | {"30": TEXT}, "$ref": "#/$defs/0"}, [{}])
    assert column(export(run, "out.jsonl"), "c") == [None]


@pytest.mark.parametrize("ending", FORMATS)
def test_a_root_that_is_not_an_object(make_run, export, ending):
    assert column(export(make_run(TEXT, ["hi"]), f"out.{ending}"), "value") == ["hi"]
    run = make_run(list_of(object_of(a=TEXT)), [[{"a": "x"}, {"a": "y"}]])
    assert column(export(run, f"items.{ending}", explode=""), "a") == ["x", "y"]


def test_keys_that_the_schema_does_not_declare_are_kept(make_run, export):
    data = {"a": {"b": "x", "c": 1}, "goodform_id": "theirs"}
    [row] = read(export(make_run(object_of(a=object_of(b=TEXT)), [data]), "out.parquet"))
    assert (row["goodform_id"], row["a"]) == ("000", {"b": "x"})
    assert json.loads(row["goodform_extra"]) == {"/a/c": 1, "/goodform_id": "theirs"}
