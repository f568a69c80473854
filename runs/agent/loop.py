"""The repair loop: ask the model, run its calls, and stop at the first limit."""

import time
from collections.abc import Sequence

from runs.agent.briefing import first_message
from runs.agent.conversation import Block, Conversation, Reply, converse
from runs.agent.faults import Stop, misconfigured
from runs.agent.text import narrow, render
from runs.agent.tools import Toolbox
from runs.agent.values import Briefing, Desk, Ending, Meter, ModelAccess, Repair, Report
from runs.errors import Cancelled
from runs.redact import Redactor

COMPLETE = {"end_turn", "stop_sequence", "tool_use"}


def repair(
    access: ModelAccess,
    briefing: Briefing,
    desk: Desk,
    meter: Meter,
    *,
    turns: int,
    seconds: float,
    secrets: Sequence[str] = (),
) -> Repair:
    """Whatever the ending, the work done stays on the desk. Raises Cancelled if the meter says so."""
    if problem := misconfigured(access):
        return Repair("unavailable", problem)
    redact = Redactor([access.key, *secrets])
    toolbox = Toolbox(desk, redact)
    ending: Ending = "turns"
    detail = f"The repair used all its {turns} turns. Its work is kept: retry, or raise the limit."
    taken, cut_off = 0, False
    with converse(access, meter, redact, time.monotonic() + seconds) as conversation:
        conversation.add("user", _text(redact(first_message(briefing, toolbox.project))))
        try:
            while taken < turns and not toolbox.finished:
                reply = conversation.ask()
                taken += 1
                _stop_if_stuck(reply, cut_off)
                cut_off = reply.stop_reason == "max_tokens"
                reminder = _text(render("reminder", cut_off=cut_off, turns_left=turns - taken))
                _continue(reply, reminder, conversation, toolbox, meter)
        except Stop as stop:
            ending, detail = stop.ending, str(stop)
    if toolbox.finished:
        ending, detail = "finished", ""
    return redact.within(Repair(ending, detail, toolbox.report or Report(), taken, conversation.dollars))


def _stop_if_stuck(reply: Reply, cut_off_before: bool) -> None:
    if reply.stop_reason == "refusal":
        why = narrow(" ".join(reply.explanation.split())) or "no reason given"
        raise Stop("refused", f"The model declined ({why}). Try another model, or repair it by hand.")
    if reply.stop_reason == "model_context_window_exceeded":
        raise Stop("truncated", "The conversation outgrew the model. Retry to start a new one.")
    if reply.stop_reason == "max_tokens" and cut_off_before:
        raise Stop(
            "truncated", "Two replies in a row ran past the output limit. Retry, or try another model."
        )


def _continue(
    reply: Reply, reminder: list[Block], conversation: Conversation, toolbox: Toolbox, meter: Meter
) -> None:
    if reply.stop_reason == "pause_turn":
        conversation.add("assistant", reply.content)
    elif reply.stop_reason not in COMPLETE:  # Its calls may be partial or malformed, so none is run.
        conversation.add("user", reminder)
    elif calls := [block for block in reply.content if block["type"] == "tool_use"]:
        results: list[Block] = []
        for call in calls:
            if meter.cancelled():
                raise Cancelled
            results.append(toolbox.answer(call, results))
        conversation.add("assistant", reply.content)
        conversation.add("user", results + reminder)
    else:
        toolbox.close_with("\n".join(block["text"] for block in reply.content if block["type"] == "text"))


def _text(text: str) -> list[Block]:
    return [{"type": "text", "text": text.encode(errors="replace").decode()}] if text else []
