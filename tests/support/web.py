"""A loopback web server with canned replies, over HTTP or HTTPS, that records what it is asked."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox.gateway.authority import Authority


@dataclass(frozen=True)
class Seen:
    method: str
    path: str
    headers: dict


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.command, self.path, dict(self.headers)))
        reply = self.server.replies.get(self.path, (404, {}, b""))
        status, headers, body = reply(self) if callable(reply) else reply
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    """`replies` maps a path to (status, headers, body), or to a function of the request that gives them."""

    request_queue_size = 256

    def __init__(self, replies=None, authority: Authority | None = None, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.replies, self.seen = replies or {}, []
        self.host = f"{host}:{self.server_port}"
        self.url = f"{'https' if authority else 'http'}://{self.host}"
        if authority:
            self.socket = authority.context_for("127.0.0.1").wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # Clients hang up on purpose.
