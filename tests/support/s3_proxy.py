"""Stands before a real S3 server, and behaves as some other stores do."""

import http.client
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

_SIGNATURE = ("authorization", "host", "expect", "x-amz-date", "x-amz-content-sha256")
_CONDITIONS = ("if-match", "if-none-match")
_NOT_IMPLEMENTED = 501, {}, b"<Error><Code>NotImplemented</Code><Message>No</Message></Error>"
_FAILED = 412, {}, b"<Error><Code>PreconditionFailed</Code><Message>No</Message></Error>"


class StoreProxy(ThreadingHTTPServer):
    def __init__(self, server_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._server_url = server_url
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reset(self):
        self.refuses_checksums = False
        self.conditions = "honoured"
        """Or "ignored", "refused", or "never matched"."""
        self.kms_key = 0
        """If set, it is mixed into each ETag. Another key is like uploading all again."""
        self.checksums = {}
        """Headers for the reply to a HEAD, in place of the server's checksums."""
        self.requests = []

    def count(self, method, prefix):
        return sum(seen == method and path.startswith(prefix) for seen, path in self.requests)

    def answer(self, method, path, headers, body):
        self.requests.append((method, path))
        if self.refuses_checksums and any("checksum" in name for name in headers):
            return _NOT_IMPLEMENTED
        if method == "PUT" and headers.keys() & _CONDITIONS:
            if self.conditions == "refused":
                return _NOT_IMPLEMENTED
            if self.conditions == "never matched" and "if-match" in headers:
                return _FAILED
            if self.conditions == "ignored":
                headers = {name: headers[name] for name in headers.keys() - _CONDITIONS}
        if "if-match" in headers:
            headers["if-match"] = self._mixed(headers["if-match"])
        status, reply, content = self._forward(method, path, headers, body)
        if self.kms_key:
            reply["x-amz-server-side-encryption"] = "aws:kms"
            if "etag" in reply:
                reply["etag"] = self._mixed(reply["etag"])
            if "list-type" in path:
                content = re.sub("<ETag>.*?<", lambda m: self._mixed(m[0]), content.decode())
                content = content.encode()
        reply = {name: value for name, value in reply.items() if "checksum" not in name}
        if "x-amz-checksum-mode" in headers:
            reply |= self.checksums
        return status, reply, content

    def _mixed(self, text):
        return re.sub("[0-9a-f]{32}", lambda m: f"{int(m[0], 16) ^ self.kms_key:032x}", text)

    def _forward(self, method, path, headers, body):
        kept = {name: value for name, value in headers.items() if name not in _SIGNATURE}
        request = AWSRequest(method, self._server_url + path, kept, body)
        S3SigV4Auth(Credentials("writer", "secret"), "s3", "us-east-1").add_auth(request)
        connection = http.client.HTTPConnection(self._server_url.removeprefix("http://"))
        try:
            connection.request(method, path, body, dict(request.headers))
            reply = connection.getresponse()
            names = {name.lower(): value for name, value in reply.getheaders()}
            return reply.status, names, reply.read()
        finally:
            connection.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _relay(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        status, reply, content = self.server.answer(self.command, self.path, headers, body)
        if self.command != "HEAD" or "content-length" not in reply:
            reply = reply | {"content-length": len(content)}
        self.send_response_only(status)
        for name in reply.keys() - {"transfer-encoding", "connection"}:
            self.send_header(name, reply[name])
        self.send_header("connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay  # noqa: N815

    def log_message(self, *_):
        pass
