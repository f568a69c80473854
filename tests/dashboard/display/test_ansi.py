import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.display.ansi import to_html


@pytest.mark.parametrize(
    ("line", "html"),
    [
        ("\x1b[31m<red>\x1b[0m plain", '<span class="ansi-red">&lt;red&gt;</span> plain'),
        ("\x1b[1;92mok\x1b[m", '<span class="ansi-bold ansi-green">ok</span>'),
        ("\x1b[38;2;31;1;32mtrue colour", "true colour"),
        ("\x1b[38;5;9mred", '<span class="ansi-red">red</span>'),
        ("10%\r100%\r", "100%"),
        ("\x1b[2K\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x07", "link"),
    ],
)
def test_lines(line, html):
    assert to_html([line]) == [html]


def test_a_colour_lasts_across_lines():
    assert to_html(["\x1b[33ma", "b"])[1] == '<span class="ansi-yellow">b</span>'


@given(st.lists(st.sampled_from(["\x1b", "[", "]", "m", "31", "38", ";", ":", "5", "<", '"', "\r", "\x07"])))
def test_only_our_own_tags_come_out(parts):
    [html] = to_html(["".join(parts)])
    assert not re.search('[<>"\x1b]', re.sub(r'<span class="[a-z -]+">|</span>', "", html))
