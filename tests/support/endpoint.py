"""An OpenAI-compatible server whose abilities, answers and faults a test chooses."""

import asyncio
import contextlib
import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from goodform.engine.endpoint.address import Address
from goodform.engine.endpoint.model import EndpointModel
from goodform.engine.endpoint.spec import plan_endpoint
from goodform.settings import Settings

KEY = "sk-stand-in-0123456789"
DROP = "drop"
"""A fault: the connection closes with no reply."""


def labelled_values(body):
    """A model that reads lines such as `shop: Rye`, and knows the fields from its prompt."""
    names = re.findall(r"(?m)^- (\w+) ", body["messages"][0]["content"])
    stated = dict(re.findall(r"(?m)^(\w+): (.+)$", document_in(body)))
    return {name: _number_or_text(stated.get(name)) for name in names}


def _number_or_text(value):
    return int(value) if value and value.isdecimal() else value


def document_in(body):
    """Empty for a probe."""
    texts = [_text_in(message) for message in body["messages"] if message["role"] == "user"]
    documents = [text for text in texts if text.startswith("Document:\n")]
    return documents[-1].removeprefix("Document:\n") if documents else ""


def _text_in(message):
    content = message["content"]
    return content if isinstance(content, str) else content[-1]["text"]


def error(status, message="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, headers, {"error": {"message": message}}


class StandInEndpoint(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, offers=("json_schema", "json_object", "logprobs"), **options):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.offers = offers
        self.refuses_unknown = True
        """Otherwise it passes over what it does not offer."""
        self.models = [{"id": "stand-in"}]
        self.key = None
        self.answer = labelled_values
        self.fault = lambda body: None
        self.probability = 0.99
        """Of each token, without a constraint. Under one it is 1, as after a real mask."""
        self.seconds = 0
        self.bodies, self.keys_seen, self.usage = [], set(), [0, 0]
        self.running = self.most_at_once = 0
        self.lock = threading.Lock()
        vars(self).update(options)

    @property
    def with_documents(self):
        return [body for body in self.bodies if document_in(body)]

    def settings(self, **more):
        return Settings(endpoint=self.url, **more)

    def spec(self, **more):
        return plan_endpoint(Address(self.url), self.settings(**more))

    async def model(self, **more):
        return EndpointModel(await asyncio.to_thread(self.spec, **more))

    def reply(self, body):
        if body["model"] not in [model["id"] for model in self.models] and self.models:
            return error(404, "no such model")
        asked = {
            body.get("response_format", {}).get("type"),
            "logprobs" if body.get("logprobs") else None,
        }
        if any(isinstance(message["content"], list) for message in body["messages"]):
            asked.add("images")
        if self.refuses_unknown and (unknown := asked - {None, *self.offers}):
            return error(400, f"{min(unknown)} is not supported")
        used = asked & set(self.offers)
        is_constrained = bool(used & {"json_schema", "json_object"})
        if document_in(body):
            answer = self.answer(body)
        elif "json_schema" in used:
            answer = {"probe": "seen"}
        else:
            answer = {"hello": 1} if is_constrained else "Hello there."
        text = answer if isinstance(answer, str) else json.dumps(answer)
        pieces = re.findall(r"\w+|\W", text)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        if body.get("tools"):
            call = {
                "id": "1",
                "type": "function",
                "function": {"name": "record", "arguments": text},
            }
            choice["message"] |= {"content": None, "tool_calls": [call]}
        if "logprobs" in used:
            logprob = 0 if is_constrained else math.log(self.probability)
            tokens = [{"token": piece, "logprob": logprob, "top_logprobs": []} for piece in pieces]
            choice["logprobs"] = {"content": tokens}
        words = sum(
            len(_text_in(message).split()) for message in body["messages"] if message["content"]
        )
        usage = {
            "prompt_tokens": words + 100 * ("images" in used),
            "completion_tokens": len(pieces),
        }
        if document_in(body):
            with self.lock:
                self.usage = [
                    old + new for old, new in zip(self.usage, usage.values(), strict=True)
                ]
        return 200, {}, {"choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {}, {"data": self.server.models})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        with server.lock:
            server.bodies.append(body)
            server.keys_seen.add(key)
            server.running += 1
            server.most_at_once = max(server.most_at_once, server.running)
        time.sleep(server.seconds)
        if server.key and key != server.key:
            outcome = error(401, f"Incorrect API key provided: {key}")
        else:
            outcome = server.fault(body) or server.reply(body)
        with server.lock:
            server.running -= 1
        if outcome != DROP:
            self._send(*outcome)

    def _send(self, status, headers, payload):
        content = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running(**options):
    with StandInEndpoint(**options) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
