"""A loopback server in front of a forge, real or stand-in, that records requests and can be made to fail."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    status: int = 200
    body: object = b""  # Bytes, or anything that is sent as JSON.
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    pattern: str
    response: Response
    times: int
    done: bool


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        response = self.server.respond(request)
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Length": len(data), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass


class Front(ThreadingHTTPServer):
    def __init__(self, handle=lambda request: Response()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.handle, self.url = handle, f"http://127.0.0.1:{self.server_port}"
        self.requests, self.statuses, self.faults, self.errors = [], [], [], []

    def fail(self, pattern, status, body=b"", headers=None, times=99, done=False):
        """Answers so to requests whose "METHOD /path" matches. With `done`, after carrying them out."""
        self.faults.append(Fault(pattern, Response(status, body, headers or {}), times, done))

    def writes(self):
        return [f"{request.method} {request.path}" for request in self.requests if request.method != "GET"]

    def respond(self, request):
        self.requests.append(request)
        line = f"{request.method} {request.path}"
        fault = next((fault for fault in self.faults if fault.times and re.search(fault.pattern, line)), None)
        try:
            response = self.handle(request) if not fault or fault.done else None
        except Exception as error:
            self.errors.append(f"{line}: {error!r:.600}")
            response = Response(500)
        if fault:
            fault.times -= 1
            response = fault.response
        self.statuses.append(response.status)
        return response

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()
        assert not self.errors, self.errors
