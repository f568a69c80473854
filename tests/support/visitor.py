"""A person at a running dashboard, through its forms and its API."""

import re

import httpx

from tests.support.server import PASSWORD
from tests.support.shell import eventually


class Visitor:
    def __init__(self, url):
        self.web = httpx.Client(base_url=url, follow_redirects=True, timeout=120, trust_env=False)
        self.token = ""

    def get(self, path):
        return self.web.get(path).raise_for_status()

    def submit(self, path, page=None, **fields):
        [proof, *_] = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', self.get(page or path).text)
        return self.web.post(path, data=fields | {"csrfmiddlewaretoken": proof}).raise_for_status()

    def become_admin(self, link):
        self.submit(link, username="admin", password1=PASSWORD, password2=PASSWORD)
        self.token = re.search(r'value="(gb_[^"]+)"', self.submit("/settings/tokens/", name="test").text)[1]

    def api(self, path, **body):
        """Posts if there is a body."""
        bearer = {"Authorization": f"Bearer {self.token}"}
        reply = self.web.request(
            "POST" if body else "GET", f"/api/v1{path}", json=body or None, headers=bearer
        )
        assert reply.is_success, reply.text
        return reply.json()

    def upgrade(self, repository, name):
        """The run, once it has ended."""
        eventually(lambda: self.api(f"/repositories/{repository}/dependencies")["items"], 300)
        path = f"/runs/{self.api(f'/repositories/{repository}/upgrade', name=name)['id']}"
        eventually(lambda: self.api(path)["finished_at"], 900)
        return self.api(path)
