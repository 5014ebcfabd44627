"""The JSON and YAML files that people write: settings, contracts and schemas."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from goodform import jsontext
from goodform.errors import UsageError, one_line

_TAG = "tag:yaml.org,2002:"


class _JsonLikeLoader(yaml.SafeLoader):
    """Keeps `no`, `007`, `12:30` and `2025-01-31` as text, which YAML 1.1 would not."""

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuses a repeated key, and keeps every key as text."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if key.value in seen:
                    problem = f"the key '{key.value}' appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = _TAG + "str"
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes a text that either YAML 1.1 or our loader would take for something else."""


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    for _class in (_JsonLikeLoader, _Dumper):
        _class.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), None)


def to_yaml(value: Any) -> str:
    """YAML that `read` gives back as this JSON value."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=100)


def read(path: Path, what: str, error: type[UsageError]) -> Any:
    """The file's JSON value. Raises `error`, with a message that calls the file `what`."""
    try:
        return parse(path.read_bytes(), str(path), what, error)
    except OSError as cause:
        raise error(f"can't read the {what} {path}: {cause.strerror or one_line(cause)}") from None


def parse(raw: bytes, path: str, what: str, error: type[UsageError]) -> Any:
    """The same, for a file that has been read."""
    try:
        # JSON and YAML are Unicode by their standards, so no code page is guessed.
        text = raw.decode(json.detect_encoding(raw))
        if path.lower().endswith(".json"):
            return jsontext.loads(text)
        return jsontext.loads(json.dumps(yaml.load(text, _JsonLikeLoader)))
    except UnicodeDecodeError:
        reason = "it is not UTF-8 text"
    except json.JSONDecodeError as cause:
        reason = f"{cause.msg} (line {cause.lineno}, column {cause.colno})"
    except yaml.MarkedYAMLError as cause:
        mark = cause.problem_mark
        position = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        reason = f"{cause.problem}{position}"
    except (ValueError, TypeError, RecursionError, yaml.YAMLError) as cause:
        reason = one_line(cause)
    raise error(f"can't read the {what} {path}: {reason}")
