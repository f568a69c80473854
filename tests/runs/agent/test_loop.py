import base64
import json
import subprocess
import sys
import threading

import pytest

from runs.agent import conversation
from runs.agent.conversation import MOST_OUTPUT
from runs.agent.loop import repair
from runs.agent.prices import price
from runs.agent.values import Briefing, ModelAccess
from runs.errors import Cancelled
from tests.support.desk import APP, Purse
from tests.support.model import Model, scripted
from tests.support.repos import lay

KEY = "made-up-key-71c2e0"
FIX = {"name": "edit", "input": {"edits": [{"path": "app.py", "old": "acme.parse", "new": "acme.loads"}]}}
READ = {"name": "read_file", "input": {"path": "app.py"}}
REPORT = {"broke": "parse is gone.", "changed": "Uses loads.", "risk": "low", "risk_reason": "A rename."}
FINISH = {"name": "finish", "input": REPORT | {"mappings": [{"old": "acme.parse", "new": "acme.loads"}]}}
OVERLOADED = {"status": 529, "type": "overloaded_error", "message": "Overloaded"}


@pytest.fixture
def purse():
    return Purse()


@pytest.fixture
def play(desk, purse, monkeypatch):
    monkeypatch.setattr(conversation, "WAITS", (0.01, 0.01))

    def play(replies, model="claude-opus-5-6", turns=10, seconds=60, secrets=()):
        briefing = Briefing("python", ".", (("acme", "1.0.0", "2.0.0"),))
        with Model(replies if callable(replies) else scripted(replies)) as server:
            access = ModelAccess(KEY, model, server.url)
            result = repair(access, briefing, desk, purse, turns=turns, seconds=seconds, secrets=secrets)
        return result, server.requests

    return play


def refusal(status, message, **more):
    return {"status": status, "type": "invalid_request_error", "message": message, **more}


def test_an_edit_and_a_report_in_one_turn_finish_the_repair(play, desk):
    result, requests = play([{"calls": [FIX, FINISH]}])
    assert (result.ending, result.turns, len(requests), desk.runs) == ("finished", 1, 1, [[]])
    assert (result.report.risk, result.report.mappings) == ("low", (("acme.parse", "acme.loads"),))
    assert "acme.loads" in (desk.root / "app.py").read_text()


def test_a_plain_ending_is_accepted_without_another_request(play, desk):
    result, requests = play([{"text": "All tests pass now."}])
    assert (result.ending, result.report.changed, len(requests)) == ("finished", "All tests pass now.", 1)
    assert desk.runs == []


def test_finishing_with_failing_checks_hands_them_back(play):
    result, requests = play([{"calls": [FINISH]}, {"calls": [FIX, FINISH]}])
    assert "test_total" in requests[1]["messages"][-1]["content"][0]["content"]
    assert (result.ending, result.turns) == ("finished", 2)


def test_history_is_append_only_and_cached_with_thinking_unchanged(play):
    result, requests = play([{"thinking": "", "text": "", "calls": [READ]}] * 6)
    assert (result.ending, len(requests)) == ("finished", 7)
    last = requests[-1]
    assert last["stream"] and "cache_control" in last["system"][0]
    assert [n for n, m in enumerate(last["messages"]) if "cache_control" in m["content"][-1]] == [10, 12]
    assert [block["type"] for block in last["messages"][1]["content"]] == ["thinking", "tool_use"]


def test_the_turn_limit_warns_first_and_keeps_the_work(play, desk):
    result, requests = play([{"calls": [FIX]}, *[{"calls": [READ]}] * 9], turns=4)
    assert (result.ending, len(requests)) == ("turns", 4)
    assert "Turns left: 1" in requests[-1]["messages"][-1]["content"][-1]["text"]
    assert "acme.loads" in (desk.root / "app.py").read_text()


@pytest.mark.parametrize(
    "spoiled",
    [
        {"stop_reason": "max_tokens"},
        {"stop_reason": "schema_enforcement_failed"},
        {"stop_reason": "not_invented_yet"},
        {"cut": True},
        {"interrupt": {"type": "overloaded_error", "message": "Overloaded"}},
    ],
)
def test_calls_in_a_spoiled_reply_are_paid_for_but_never_run(play, desk, purse, spoiled):
    result, requests = play([{"calls": [FIX], **spoiled}])
    assert (result.ending, len(requests)) == ("finished", 2)
    assert (desk.root / "app.py").read_text() == APP
    assert purse.turns[0].dollars > 0 and purse.turns[0].output_tokens > 1


@pytest.mark.parametrize(
    ("replies", "ending", "words"),
    [
        (
            [{"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}}],
            "refused",
            "cyber",
        ),
        ([{"stop_reason": "model_context_window_exceeded", "calls": [FIX]}], "truncated", "outgrew"),
        ([{"stop_reason": "max_tokens"}] * 2, "truncated", "output limit"),
        ([refusal(400, "prompt is too long")], "truncated", "outgrew"),
        ([refusal(400, "Your credit balance is too low.")], "credit", "Add credit"),
        ([refusal(400, "You have reached your specified API usage limits.")], "credit", "spend limit"),
        ([refusal(402, "Pay")], "credit", "credit"),
        ([refusal(429, "Cap", details={"error_code": "enforced_spend_limit_reached"})], "credit", "credit"),
        ([{"interrupt": {"type": "billing_error", "message": "Pay"}}], "credit", "credit"),
        ([refusal(401, f"Bad key {KEY}")], "unavailable", "Bad key [redacted]"),
        ([refusal(404, "model: nope")], "unavailable", "name"),
        ([OVERLOADED] * 3, "unavailable", "Overloaded"),
        ([OVERLOADED | {"headers": {"retry-after": "86400"}}], "unavailable", "retry later"),
        ([OVERLOADED | {"headers": {"x-should-retry": "false"}}], "unavailable", "Overloaded"),
        ([OVERLOADED, OVERLOADED, {"text": "Done."}], "finished", ""),
        ([{"stop_reason": "pause_turn", "text": "Wait."}, {"stop_reason": "stop_sequence"}], "finished", ""),
    ],
)
def test_each_ending_is_named_and_every_request_recorded(play, purse, replies, ending, words):
    result, requests = play(replies)
    assert result.ending == ending and words in result.detail
    assert len(requests) == len(purse.turns) == len(replies)
    assert KEY not in repr(purse.turns)


def test_cost_follows_the_price_table_and_counts_the_cache(play, purse):
    usage = {"input_tokens": 1_000, "cache_creation_input_tokens": 2_000, "cache_read_input_tokens": 10_000}
    result, _ = play([{"text": "Done.", "usage": usage | {"output_tokens": 500}}])
    assert result.dollars == pytest.approx((1_000 * 4 + 2_000 * 5 + 10_000 * 0.2 + 500 * 20) / 1e6)
    assert (purse.turns[0].input_tokens, purse.turns[0].cached_tokens) == (13_000, 10_000)


@pytest.mark.parametrize("model", ["claude-opus-5-6", "house-model-7b"])
def test_the_budget_holds_even_if_every_reply_is_as_long_as_allowed(play, purse, model):
    purse.left = 1.0
    result, requests = play(
        lambda asked, _: {"calls": [READ], "usage": {"output_tokens": asked["max_tokens"]}}, model
    )
    assert result.ending == "money" and requests and 0.5 < result.dollars <= 1


def test_an_empty_purse_sends_nothing(play, purse):
    purse.left = 0
    result, requests = play([])
    assert (result.ending, requests) == ("money", [])


def test_a_server_that_counts_no_tokens_is_still_charged(play):
    result, _ = play([{"text": "Done.", "usage": {"input_tokens": 0, "output_tokens": 0}}], "house-model-7b")
    assert result.dollars > 0.01


def test_a_server_without_adaptive_thinking_is_asked_again_without(play):
    result, requests = play([refusal(400, "adaptive thinking is not supported on this model")])
    assert result.ending == "finished" and ["thinking" in request for request in requests] == [True, False]


def test_cancel_ends_a_wait_that_the_server_asked_for(play, purse):
    def answer(request, turn):
        threading.Timer(0.3, setattr, (purse, "stop", True)).start()
        return OVERLOADED | {"headers": {"retry-after": "100"}}

    with pytest.raises(Cancelled):
        play(answer)
    assert len(purse.turns) == 1


def test_the_deadline_ends_a_request_to_a_silent_server(play, purse):
    released = threading.Event()
    result, _ = play(lambda request, turn: released.wait() and {"text": "Late."}, seconds=2)
    released.set()
    assert result.ending == "time" and "time" in purse.turns[0].error
    assert purse.turns[0].dollars >= price(ModelAccess.model, prompt=0, output=MOST_OUTPUT)


def test_secrets_reach_neither_the_model_nor_the_transcript(play, desk, purse):
    token = "forge-token-93ab77"
    basic = base64.b64encode(f"bot:{token}".encode()).decode()
    lay(desk.root, {"app.py": f"A = '{token}'\nB = '{basic}'\nC = '{KEY}'\n"})
    _, requests = play([{"calls": [READ]}], secrets=[token])
    seen = json.dumps(requests) + repr(purse.turns)
    assert "A = '[redacted]'" in seen and not any(secret in seen for secret in (token, basic[8:-4], KEY))


def test_the_values_do_not_load_the_sdk():
    script = "import sys, runs.agent.values; sys.exit('anthropic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("key", "url", "words"),
    [
        ("k\u00e9y\u2026", None, "key"),
        (KEY, "127.0.0.1", "address"),
        (KEY, "http://127.0.0.1:port", "address"),
    ],
)
def test_bad_settings_end_it_before_any_request(desk, purse, key, url, words):
    with Model(scripted([])) as server:
        access = ModelAccess(key, base_url=url or server.url)
        result = repair(access, Briefing("python", ".", ()), desk, purse, turns=1, seconds=5)
    assert result.ending == "unavailable" and words in result.detail and not purse.turns
