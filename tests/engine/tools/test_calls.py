import pytest

from goodform.engine.requests import Tool, ToolCall, Tools
from goodform.engine.tools.call_format import COMMON_FORMAT, CallFormat
from goodform.engine.tools.calls import Calling, CallReader
from goodform.grammar import JsonSchema
from tests.support.schemas import record

NOTE = record(note={"type": "string"})
OFFERED = Tool("a", "", NOTE), Tool("ab", "", record())
CALLS = [ToolCall("", "a", '{"note": "}\\"</tool_call>{"}'), ToolCall("", "ab", "{}")]
AS_A_LIST = CallFormat('[TOOL_CALLS][{"name": "', '", "arguments": ', '}, {"name": "', "}]")


def calling(form=COMMON_FORMAT, answer=None, **options):
    return Calling(Tools(OFFERED, **options), form, answer and JsonSchema(answer))


@pytest.mark.parametrize("form", [COMMON_FORMAT, AS_A_LIST], ids=["tags", "list"])
@pytest.mark.parametrize("size", [1, 7, 999])
@pytest.mark.parametrize(("content", "calls"), [("", CALLS), ("So [a <b", CALLS), ("a <to [T", [])])
def test_any_split_of_an_answer_reads_the_same(compiler, form, size, content, calls):
    text = content + (f"\n{form.write(calls)}" if calls else "")
    assert compiler.compile(calling(form).constraint()).accepts(text)
    reader = CallReader(calling(form), 0)
    deltas = [d for at in range(0, len(text), size) for d in reader.feed(text[at : at + size])]
    deltas += reader.finish()
    assert reader.content == content == "".join(d.text for d in deltas if not d.call)
    assert [(c.name, c.arguments) for c in reader.calls] == [(c.name, c.arguments) for c in calls]
    for call in reader.calls:
        assert "".join(d.text for d in deltas if d.call and d.call.id == call.id) == call.arguments


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({}, {"text", "json", "one", "two"}),
        ({"parallel": False}, {"text", "json", "one"}),
        ({"required": True}, {"one", "two"}),
        ({"answer": NOTE}, {"json", "one", "two"}),
    ],
)
def test_what_each_choice_of_tools_allows(compiler, options, allowed):
    texts = {
        "text": "Hello",
        "json": '{"note": ""}',
        "one": COMMON_FORMAT.write(CALLS[:1]),
        "two": COMMON_FORMAT.write(CALLS),
        "unknown": COMMON_FORMAT.write([ToolCall("", "b", "{}")]),
        "wrong": COMMON_FORMAT.write([ToolCall("", "a", "{}")]),
    }
    grammar = compiler.compile(calling(**options).constraint())
    assert {name for name, text in texts.items() if grammar.accepts(text)} == allowed
    assert {name for name, text in texts.items() if not grammar.errors(text)} == allowed


def test_a_bare_call_is_one_only_at_the_start(compiler):
    bare = calling(CallFormat('{"name": "', '", "parameters": ', None, "}"))
    grammar, call, talk = (
        compiler.compile(bare.constraint()),
        bare.format.write(CALLS[1:]),
        'So {"name": "Ann"}',
    )
    assert [grammar.accepts(text) for text in (call, talk, talk[3:])] == [True, True, False]
    for text, content, count in [(call, "", 1), (talk, talk, 0), ('{"n', '{"n', 0)]:
        reader = CallReader(bare, 0)
        for character in text:
            reader.feed(character)
        reader.finish()
        assert (reader.content, len(reader.calls)) == (content, count)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (COMMON_FORMAT.write(CALLS)[:9], None),
        (COMMON_FORMAT.start + 'a", "arguments": {"no', 'te": ""}'),
        (COMMON_FORMAT.write(CALLS[:1]) + "\n<tool", ""),
        ('{"note": "x', '"}'),
    ],
)
def test_closing(text, ending):
    found = calling(answer=NOTE).close(text)
    assert (found and found.text) == ending


def test_a_required_call_is_finished_only_once_its_tool_is_certain():
    start = COMMON_FORMAT.start
    assert calling(required=True).close(f"{start}a") is None
    assert calling(required=True).close(f"{start}ab").text == '", "arguments": {}'
