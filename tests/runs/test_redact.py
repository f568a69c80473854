import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.agent.values import Report
from runs.redact import Redactor

SECRET = 'p@ss/w0rd+? "made-up"~~~>'


def b64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        b64(SECRET),
        quote(SECRET),
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
    ],
)
def test_each_form_is_masked_whole(form):
    assert Redactor([SECRET])(f"a {form} b") == "a [redacted] b"


@given(st.text("abc:", max_size=9), st.text("xyz", max_size=5), st.sampled_from(["standard", "urlsafe"]))
def test_a_secret_is_found_inside_longer_base64(before, after, alphabet):
    text = getattr(base64, f"{alphabet}_b64encode")(f"{before}{SECRET}{after}".encode()).decode()
    assert len(Redactor([SECRET])(text).replace("[redacted]", "")) <= len(b64(before + after)) + 8


def test_overlapping_secrets_leave_nothing_of_either():
    assert Redactor(["abcdefgh", "efghijkl", "cdef"])("-abcdefghijkl-") == "-[redacted]-"


def test_a_key_printed_line_by_line_is_masked():
    assert Redactor(["first-line-1\nsecond-line-2\n"])("> second-line-2\r\n") == "> [redacted]\r\n"


def test_empty_secrets_change_nothing():
    assert Redactor(["", " ", "x"])("some text") == "some text"


def test_nested_values_are_redacted():
    value = {"reports": [Report(attention=(SECRET,))], "count": 1}
    assert Redactor([SECRET]).within(value) == {"reports": [Report(attention=("[redacted]",))], "count": 1}
