import pytest

from goodform.engine.endpoint.address import Address
from goodform.engine.endpoint.spec import plan_endpoint
from goodform.errors import SettingsError
from goodform.settings import Settings, load_settings
from tests.support.commands import free_port
from tests.support.endpoint import KEY, error


@pytest.mark.parametrize("refuses_unknown", [True, False], ids=["refusing", "ignoring"])
@pytest.mark.parametrize(
    ("offers", "found", "loss"),
    [
        (
            ("json_schema", "json_object", "logprobs", "images"),
            ("schema", True, True),
            "second request",
        ),
        (("json_object", "logprobs"), ("json", True, False), "only JSON mode"),
        (("json_schema",), ("schema", False, False), "no logprobs"),
        ((), ("none", False, False), "no unconstrained pass"),
    ],
)
def test_what_a_server_can_do_is_found_by_its_answers(
    endpoint, refuses_unknown, offers, found, loss
):
    endpoint.offers, endpoint.refuses_unknown = offers, refuses_unknown
    abilities = endpoint.spec().abilities
    assert (abilities.constraints, abilities.logprobs, abilities.images) == found
    assert loss in " ".join(abilities.losses())


def test_a_server_with_openais_newer_rules_is_asked_by_them(endpoint):
    refused = {"max_tokens", "temperature", "chat_template_kwargs"}
    endpoint.fault = lambda body: refused & body.keys() and error(400, "unsupported")
    abilities = endpoint.spec().abilities
    assert (abilities.limit_name, abilities.constraints) == ("max_completion_tokens", "schema")
    assert (abilities.takes_temperature, abilities.takes_template_options) == (False, False)


def test_a_server_that_fails_on_an_image_has_no_images(endpoint):
    endpoint.fault = lambda body: isinstance(body["messages"][0]["content"], list) and error(500)
    assert not endpoint.spec().abilities.images


def test_the_model_and_its_context_come_from_the_list(endpoint):
    endpoint.models = [{"id": "only", "max_model_len": 4096}]
    assert (endpoint.spec().name, endpoint.spec().abilities.context_length) == ("only", 4096)
    endpoint.models.append({"id": "other"})
    with pytest.raises(SettingsError, match=r"give --model.*only, other"):
        endpoint.spec()
    with pytest.raises(SettingsError, match="no such model; check --model: it has only, other"):
        endpoint.spec(model="third")


@pytest.mark.parametrize(
    ("key", "said"), [("", "needs a key in"), ("sk-wrong", "refused the key in")]
)
def test_a_bad_key_is_refused_at_the_first_request(endpoint, monkeypatch, key, said):
    endpoint.key = KEY
    monkeypatch.setenv("GOODFORM_ENDPOINT_KEY", key)
    with pytest.raises(SettingsError, match=f"{said} GOODFORM_ENDPOINT_KEY") as raised:
        endpoint.spec()
    assert len(endpoint.bodies) == 1
    assert "sk-wrong" not in str(raised.value)


def test_a_key_that_no_header_can_hold_is_not_quoted(endpoint, monkeypatch):
    monkeypatch.setenv("GOODFORM_ENDPOINT_KEY", "sk-one\nsk-two")
    with pytest.raises(SettingsError) as raised:
        endpoint.spec()
    assert "sk-" not in str(raised.value)


def test_a_wrong_url_is_not_waited_for():
    url = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(SettingsError, match="can't reach the endpoint"):
        plan_endpoint(Address(url), Settings(model="any"))


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((200, {"Content-Type": "text/html"}, b"<html>"), "does not answer as an OpenAI"),
        ((307, {"Location": "/elsewhere"}, b""), "redirects"),
    ],
)
def test_another_kind_of_server_is_named(endpoint, reply, said):
    endpoint.fault = lambda _: reply
    with pytest.raises(SettingsError, match=said):
        endpoint.spec()
    assert len(endpoint.bodies) == 1


@pytest.mark.parametrize(
    "url", ["localhost:8000", "ftp://h/v1", "http://me:sk-secret@h/v1", "http://h/v1?key=sk-secret"]
)
def test_a_url_is_a_plain_base_and_is_not_quoted(url):
    with pytest.raises(SettingsError, match="endpoint") as raised:
        load_settings({"endpoint": url})
    assert "sk-secret" not in str(raised.value)


def test_one_hosts_key_is_not_for_another(monkeypatch):
    def variable(**urls):
        return Address.for_escalation(Settings(**urls)).key_variable

    near, far = "http://near.test/v1", "http://far.test/v1"
    assert variable(escalate_endpoint=far) == "GOODFORM_ENDPOINT_KEY"
    assert variable(endpoint=far, escalate_endpoint=far) == "GOODFORM_ENDPOINT_KEY"
    assert variable(endpoint=near, escalate_endpoint=far) == "GOODFORM_ESCALATE_ENDPOINT_KEY"


def test_a_server_on_this_machine_is_not_reached_through_a_proxy(endpoint, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert endpoint.spec().name == "stand-in"


def test_a_model_that_may_not_give_logprobs_is_not_taken_for_a_bad_key(endpoint):
    endpoint.fault = lambda body: "logprobs" in body and error(403, "not allowed")
    assert not endpoint.spec().abilities.logprobs
