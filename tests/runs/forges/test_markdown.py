import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from runs.forges.markdown import BREAK, block, code, details, fit, inline, link, prose

render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
PIECES = [
    *["@someone", "@org/team", "Fixes #12", "closes: org/repo#3", "GH-4", "!5", "Resolves ABC-6"],
    *["/close", "/merge", "fixes https://forge.test/o/r/issues/7", "`", "```", "~~~", "|", "\\"],
    *["</details>", "</summary>", "<!--", "<img src=x>", "![a](b)", "[a]: b", "&#64;x", "# ", "---"],
    *["* ", "\n", "\r", "\n\n", " ", "    ", "word", "_", "\0"],
]
outside = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
OURS = {"p", "br", "code", "pre", "ul", "li"}


def tags(markdown):
    return re.findall(r"<(/?[\w!-]+)", render(markdown))


@given(outside, st.sampled_from([inline, prose, code, block]))
def test_outside_text_mentions_closes_and_commands_nothing(text, helper):
    markdown = helper(text)
    words = re.sub(r"<code.*?</code>", "", render(markdown), flags=re.DOTALL)
    assert not re.search(r"@\w|://", words)
    assert not re.search(r"(?<!&)[#!]\d|\bGH-\d|\b(Fixes|fixes|closes:|Resolves) \S*\d", markdown)
    assert not re.search(r"(?m)^/(close|merge)(\s|$)", markdown)


@given(outside, st.sampled_from([inline, prose, code, block]))
def test_outside_text_stays_inside_its_section(text, helper):
    found = tags(f"{details(inline(text), helper(text))}\n\n# After")
    assert [tag for tag in found if tag.strip("/") not in OURS] == [
        *["details", "summary", "/summary", "/details", "h1", "/h1"]
    ]


@given(outside, st.sampled_from([inline, code, lambda text: link(text, f"https://example.test/{text}")]))
def test_outside_text_stays_inside_its_cell(text, helper):
    html = render(f"| a | b |\n|---|---|\n| {helper(text)} | last |")
    assert html.count("<td>") == 2 and "<td>last</td>" in html


def test_ordinary_text_still_reads_well():
    text = "Use `model_dump()` for user_id, see [the guide](guide.md).\n\n* one\n```py\n@app.get\n```"
    assert prose(text) == "Use `model_dump()` for user_id, see the guide.\n\n- one\n\n```\n@app.get\n```"
    assert code("@scope/name") == "`@scope/name`" and inline("CVE-2024-1") == "CVE-2024-1"
    assert render(inline("a <b> & *c*")).replace(BREAK, "") == "<p>a &lt;b&gt; &amp; *c*</p>\n"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://example.test/a (b)", "[x](https://example.test/a%20%28b%29)"),
        ("https://github.com/o/r/pull/1", "[x](https://redirect.github.com/o/r/pull/1)"),
        ("https://forge.test/o/r/-/issues/1", "x"),
        ("javascript:void(0)", "x"),
    ],
)
def test_links(url, shown):
    assert link("x", url) == shown


@given(st.integers(60, 700))
def test_a_cut_body_fits_and_closes_what_was_open(limit):
    body = "Verified.\n\n" + details("Log", details("Inner", block("<details>\n@someone\n" * 20)))
    fitted = fit(body, limit)
    found = tags(fitted)
    assert len(fitted) <= limit and fitted.startswith("Verified.")
    assert found.count("details") == found.count("/details")
    assert fitted == body or render(fitted).endswith("too long to show here.</em></p>\n")
