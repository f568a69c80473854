"""Outside text as HTML. Whatever comes in, only the tags written here come out."""

import re
from functools import lru_cache

import nh3
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

MAX_MARKDOWN = 20_000
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
_CLEANER = nh3.Cleaner(
    tags={*"a blockquote br code em li ol p pre s strong table tbody td th thead tr ul".split()},  # noqa: SIM905
    attributes={"a": {"href"}, "ol": {"start"}},
    url_schemes={"http", "https"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
)


@lru_cache(maxsize=512)
def markdown(text: str) -> SafeString:
    """Headings become bold lines, so that nothing in it can pass for a part of the page."""
    html = _MARKDOWN.render(text[:MAX_MARKDOWN] + ("…" if len(text) > MAX_MARKDOWN else ""))
    html = re.sub(r"</h\d>", "</strong></p>", re.sub(r"<h\d>", "<p><strong>", html))
    return mark_safe(_CLEANER.clean(html))


def ticks(text: object) -> SafeString:
    """Plain text, with `this` set as code."""
    return mark_safe(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))
