"""What has changed between two versions of a contract, and whom it breaks."""

from collections.abc import Iterator, Sequence

from goodform import jsontext
from goodform.contracts.contract import Contract
from goodform.contracts.schema_diff import Breaks, ContractChange, schema_changes

# From the weakest promise to consumers, to the strongest.
_STRICTNESS: dict[str, tuple[object, ...]] = {
    "verbatim": (False, None, True),
    "require_evidence": (False, True),
    "review": ("never", "auto", "always"),
    "approvers": (1, 2),
    "on_absent": ("allow", "review", "force"),
}
# Each of these has a comparison of its own, except `canary`, which changes no answer.
_NOT_SETTINGS = {
    *("json_schema", "rules", "fields", "on_absent", "locale"),
    *("name", "version", "canary", "learnt"),
}


def changes(old: Contract, new: Contract, *, versioned: bool = True) -> list[ContractChange]:
    """Breaking ones first. A bare schema has no name or version, and is not `versioned`."""
    found = [*schema_changes(old.json_schema, new.json_schema), *_rule_changes(old, new)]
    found += _option_changes(old, new)
    if old.locale != new.locale:
        message = (
            f"{_was_and_is('locale', old.locale, new.locale)}, so 1.234 may mean something else"
        )
        found.append(ContractChange("locale_changed", "", message, "consumers"))
    for name, declaration in Contract.model_fields.items():
        if name not in _NOT_SETTINGS and getattr(old, name) != getattr(new, name):
            message = f"`{declaration.alias or name}` changed, so answers may differ"
            found.append(ContractChange("setting_changed", "", message, None))
    if (old.learnt and old.learnt.digest) != (new.learnt and new.learnt.digest):
        message = "what was learnt changed, so answers may differ"
        found.append(ContractChange("setting_changed", "", message, None))
    if versioned:
        found += _name_and_version_changes(old, new, tuple(found))
    return sorted(found, key=lambda change: change.breaks is None)


def _name_and_version_changes(
    old: Contract, new: Contract, others: Sequence[ContractChange]
) -> Iterator[ContractChange]:
    if old.name != new.name:
        yield ContractChange("name_changed", "", _was_and_is("name", old.name, new.name), None)
    if new.version < old.version:
        message = f"version {new.version} is below {old.version}; are the two files swapped?"
        yield ContractChange("version_not_raised", "", message, "contract")
    elif new.version == old.version and others:
        message = f"the version is still {old.version}, so records of the two can't be told apart"
        breaks: Breaks = "contract" if any(change.breaks for change in others) else None
        yield ContractChange("version_not_raised", "", message, breaks)


def _rule_changes(old: Contract, new: Contract) -> Iterator[ContractChange]:
    before = {rule.name: rule for rule in old.rules}
    after = {rule.name: rule for rule in new.rules}
    for name in before | after:
        if name not in after:
            yield ContractChange("rule_removed", "", f"the rule '{name}' was removed", "consumers")
        elif name not in before:
            yield ContractChange("rule_added", "", f"the rule '{name}' was added", "contract")
        elif before[name].check.split() != after[name].check.split():
            message = f"the rule '{name}' was `{before[name].check}`, and is `{after[name].check}`"
            yield ContractChange("rule_changed", "", message, "consumers")
        elif set(before[name].fields) != set(after[name].fields):
            yield ContractChange("rule_changed", "", f"the rule '{name}' flags other fields", None)
        elif before[name].message != after[name].message:
            yield ContractChange("rule_changed", "", f"the rule '{name}' has another message", None)


def _option_changes(old: Contract, new: Contract) -> Iterator[ContractChange]:
    """Compares the options in effect, so a field that now inherits the same one has no change."""
    for pointer in dict.fromkeys(["", *old.fields, *new.fields]):
        before, after = _effective_options(old, pointer), _effective_options(new, pointer)
        for name, order in _STRICTNESS.items():
            was, now = before[name], after[name]
            if was != now:
                breaks: Breaks = "contract" if order.index(now) > order.index(was) else "consumers"
                yield ContractChange("option_changed", pointer, _was_and_is(name, was, now), breaks)


def _effective_options(contract: Contract, pointer: str) -> dict[str, object]:
    options = contract.options(pointer)
    found = {name: getattr(options, name) for name in _STRICTNESS}
    if "verbatim" not in options.model_fields_set:
        found["verbatim"] = None
    return found | {"on_absent": options.on_absent or contract.on_absent or "allow"}


def _was_and_is(name: str, old: object, new: object) -> str:
    return f"`{name}` was {jsontext.dumps(old)}, and is now {jsontext.dumps(new)}"
