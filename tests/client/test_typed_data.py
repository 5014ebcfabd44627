"""Data with nulls in the user's own classes, and what the client sends."""

import dataclasses
import datetime
import json
from collections.abc import Sequence
from typing import Annotated, Literal

import httpx
import pytest
from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator, model_validator
from typing_extensions import TypedDict

from goodform import Extractor, GoodformError
from goodform.client.typed_data import typed


class Cat(BaseModel):
    kind: Literal["cat"]
    age: int


class Dog(BaseModel):
    kind: Literal["dog"]


@dataclasses.dataclass
class Plain:
    age: int


class Keyed(TypedDict):
    age: int


class Tree(BaseModel):
    type: str = "oak"
    default: list["Tree"]


class Tidy(BaseModel):
    model_config = ConfigDict(strict=True)

    name: str
    day: datetime.date

    @field_validator("name", mode="before")
    @classmethod
    def _stripped(cls, name):
        return name.strip()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (list[Annotated[Cat | Dog, Field(discriminator="kind")]], [{"kind": "cat", "age": None}]),
        (Sequence[Cat], [{"kind": "cat", "age": None}]),
        (Plain, {"age": None}),
        (Keyed, {"age": None}),
        (Tree, json.loads('{"type": null, "default": [' * 9 + "]}" * 9)),
        (Tidy, {"name": None, "day": "2025-03-04"}),
    ],
)
def test_none_passes_wherever_the_schema_was_widened(kind, value):
    outer = create_model("Outer", field=(kind, ...))
    result = typed(outer, {"field": value})
    assert isinstance(result, outer)
    assert result.model_dump(mode="json") == {"field": value}


def test_a_validator_that_breaks_fails_only_its_document():
    class Fussy(Cat):
        @model_validator(mode="after")
        def _old(self):
            assert 1 / self.age
            return self

    for age in (None, 0):
        with pytest.raises(ValueError, match="a validator of Fussy"):
            typed(Fussy, {"kind": "cat", "age": age})


def test_blank_cells_broken_text_and_dates_can_be_sent():
    def echo(request):
        record = {"status": "ok", "data": json.loads(request.content), "error": None, "fields": {}}
        return httpx.Response(200, json={"id": "a", "source": "request", **record})

    with Extractor({"type": "object"}, url="http://127.0.0.1") as extractor:
        extractor._http = httpx.Client(base_url=extractor._url, transport=httpx.MockTransport(echo))
        results = extractor.extract_many([None, float("nan"), "a\ud83d"])
        assert [result.data["text"] for result in results] == ["", "", "a\ufffd"]
        sent = extractor.extract("a", metadata={"on": datetime.date(2025, 3, 4)}).data
        assert sent["metadata"] == {"on": "2025-03-04"}
        with pytest.raises(GoodformError, match="JSON"):
            extractor.extract("a", metadata={"on": object()})
