"""The agent's turns as a conversation: each tool call with its answer, and the cost so far."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from runs.agent.values import Turn
from runs.models import Event

Block = Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    subject: str
    arguments: list[tuple[str, str]]
    answer: str
    failed: bool


@dataclass(frozen=True)
class Exchange:
    turn: Turn
    prompt: str
    thinking: str
    text: str
    calls: list[Call]
    total: float


def turns_of(run: int) -> list[Turn]:
    texts = Event.objects.filter(run=run, kind=Event.Kind.TURN).order_by("pk").values_list("text", flat=True)
    return [msgspec.json.decode(text, type=Turn) for text in texts]


def conversation(turns: list[Turn]) -> list[Exchange]:
    exchanges, total = [], 0.0
    for turn, following in zip(turns, [*turns[1:], Turn((), ())], strict=False):
        answers = {block.get("tool_use_id"): block for block in following.sent}
        uses = [block for block in turn.received if block.get("type") == "tool_use"]
        calls = [_call(use, answers.get(use.get("id"), {})) for use in uses]
        total += turn.dollars
        said = _joined(turn.received, "thinking"), _joined(turn.received, "text")
        exchanges.append(Exchange(turn, _joined(turn.sent, "text"), *said, calls, total))
    return exchanges


def _joined(blocks: Iterable[Block], kind: str) -> str:
    return "\n\n".join(block[kind] for block in blocks if block.get("type") == kind and block.get(kind))


def _call(use: Block, result: Block) -> Call:
    given = use["input"] if isinstance(use.get("input"), dict) else {}
    arguments = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in given.items()
    }
    content = result.get("content", "")
    answer = content if isinstance(content, str) else _joined(content, "text")
    subject = arguments.get("pattern") or arguments.get("path") or next(iter(arguments.values()), "")
    return Call(
        use.get("name", ""), subject[:120], list(arguments.items()), answer, bool(result.get("is_error"))
    )
