"""An OpenID Connect provider on loopback that signs in whoever the test names."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT, SECRET = "greenbump", "made-up-client-secret-of-32-bytes"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if address.path == "/authorize":
            asked = dict(parse_qsl(address.query))
            provider.challenge = asked["code_challenge"]
            self.send_response(302)
            self.send_header(
                "Location", f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
            )
            self.end_headers()
        elif address.path == "/userinfo":
            self.answer(200, provider.person)
        else:
            paths = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
            paths |= {"userinfo_endpoint": "userinfo", "jwks_uri": "keys"}
            self.answer(
                200, {"issuer": provider.url} | {key: f"{provider.url}/{path}" for key, path in paths.items()}
            )

    def do_POST(self):
        provider = self.server
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest()).decode()
        if (sent["client_secret"], proof.rstrip("=")) != (SECRET, provider.challenge):
            return self.answer(401, {"error": "invalid_client"})
        claims = {
            "iss": provider.url,
            "aud": provider.audience,
            "iat": int(time.time()),
            "exp": time.time() + 60,
        }
        return self.answer(
            200, {"access_token": "t", "id_token": jwt.encode(claims | provider.person, SECRET)}
        )

    def answer(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *args):
        pass


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.audience = CLIENT
        self.person = {
            "sub": "1",
            "preferred_username": "newcomer",
            "email": "one@example.com",
            "email_verified": True,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()
