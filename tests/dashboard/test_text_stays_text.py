import csv
import io
from html.parser import HTMLParser

import pytest

from dashboard.display.text import markdown
from runs import models
from tests.support import fleet

MARKUP = "javascript:x\"'><blink onload=x>{{7}}`</code><blink>`"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.faults, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "blink" or "onload" in given or given.get("href", "").startswith("javascript"):
            self.faults.append(self.get_starttag_text())

    def handle_data(self, data):
        self.text += data


def test_on_every_page_that_shows_it(client, signed_in):
    signed_in()
    [repository] = fleet.fill(1)
    group = fleet.repaired(repository, MARKUP, test_change=True)
    texts = dict.fromkeys(["name", "scan_error", "audit_error", "readiness_detail", "policy_file"], MARKUP)
    lists = {"inferred": {MARKUP: [MARKUP]}, "problems": [dict.fromkeys(["file", "line", "message"], MARKUP)]}
    models.Repository.objects.update(readiness="red", **texts, **lists)
    models.Dependency.objects.update(
        ecosystem="python", name=MARKUP, file=MARKUP, notice=MARKUP, target=MARKUP
    )
    models.Advisory.objects.update(summary=MARKUP)
    models.Run.objects.update(error=MARKUP, request=MARKUP)
    models.Group.objects.update(problem=MARKUP, origin="bot")
    models.PullRequest.objects.create(repository=repository, group=group, number=1, url=MARKUP, title=MARKUP)
    models.AuditEntry.record(None, "added", MARKUP, MARKUP)
    own, run = f"/repositories/{repository.pk}", f"/runs/{group.run_id}"
    paths = [
        *("/", "/repositories/", "/repositories/readiness/", "/packages/", f"/packages/python/{MARKUP}"),
        *(
            "/advisories/",
            f"/advisories/{models.Advisory.objects.first().pk}",
            "/report/",
            "/runs/",
            "/settings/audit/",
        ),
        *(f"{own}/{tab}" for tab in ("", "groups/", "runs/", "pulls/", "settings/")),
        *(f"/groups/{group.pk}/{view}" for view in ("", "?diff=split")),
        *(f"{run}/{part}" for part in ("", "?q=<blink", "earlier/", "transcript/", "diff/0/0/")),
    ]
    for path in paths:
        page = Page(client.get(path).text)
        assert page.faults == [] and "<blink onload=x>" in page.text, path


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "![x](https://example.com/x.png)", "[x](javascript:x)", "[x](/logout/)", "# x"]
)
def test_markdown_loads_nothing_and_passes_for_nothing(text):
    html = markdown(text)
    assert "x" in html and not any(part in html for part in ("<b>", "<img", 'href="j', 'href="/', "<h1"))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@types/node", "\t=1", " =1"])
def test_in_exports(client, signed_in, name):
    signed_in()
    [repository] = fleet.fill(1)
    models.Repository.objects.update(name=name)
    models.Dependency.objects.update(name=name)
    models.AuditEntry.record(None, "added", name)
    for path in (
        "/repositories/",
        f"/repositories/{repository.pk}/",
        "/packages/",
        "/advisories/",
        "/settings/audit/",
    ):
        rows = list(csv.reader(io.StringIO(client.get(path, {"format": "csv"}).text, newline="")))
        assert f"'{name}" in rows[1] and name not in rows[1], path
