"""One append-only conversation with the model. Every request is budgeted first and recorded after."""

import json
import random
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message
from anyio.from_thread import BlockingPortal, start_blocking_portal

from runs.agent import calls, faults
from runs.agent.faults import Stop
from runs.agent.prices import price
from runs.agent.text import narrow, render, tokens
from runs.agent.values import Meter, ModelAccess, Turn
from runs.errors import Cancelled
from runs.redact import Redactor

Block = dict[str, Any]

MOST_OUTPUT, LEAST_OUTPUT = 32_000, 1_024
WAITS = (1, 3, 8, 20, 40)  # Seconds before each further try.
LONGEST_WAIT = 120
POLL_SECONDS = 0.2
CACHED = {"cache_control": {"type": "ephemeral"}}
# The SDK lets a broken connection, and a stream that is not the Messages API's, through as these.
FAILURES = (anthropic.APIError, httpx2.HTTPError, ValueError, RuntimeError, LookupError, AttributeError)


@dataclass(frozen=True)
class Reply:
    stop_reason: str
    content: list[Block]
    explanation: str = ""  # Of a refusal.


class Conversation:
    def __init__(
        self,
        client: anthropic.AsyncAnthropic,
        portal: BlockingPortal,
        model: str,
        meter: Meter,
        redact: Redactor,
        deadline: float,
    ) -> None:
        self._client, self._portal, self._meter, self._redact = client, portal, meter, redact
        self._model, self._deadline = model, deadline
        self._prefix: dict[str, Any] = {
            "tools": calls.definitions(),
            "system": [{"type": "text", "text": render("system"), **CACHED}],
            "thinking": {"type": "adaptive", "display": "summarized"},
        }
        self._messages: list[dict[str, Any]] = []
        self._unrecorded: list[Block] = []
        self._arrived: Message | None = None  # As much of the current reply as has come.
        self._tokens = tokens(json.dumps(self._prefix))  # The size of the next prompt.
        self.dollars = 0.0

    def add(self, role: str, content: list[Block]) -> None:
        if content:
            self._messages.append({"role": role, "content": content})
        if role == "user":
            self._unrecorded += content
            self._tokens += tokens(json.dumps(content, ensure_ascii=False))

    def check(self) -> None:
        if self._meter.cancelled():
            raise Cancelled
        if time.monotonic() >= self._deadline:
            raise Stop("time", "The repair ran out of time. Its work is kept: retry, or raise the limit.")

    def ask(self) -> Reply:
        """The model's next reply, which is not yet part of the conversation."""
        waits = iter(WAITS)
        while True:
            self.check()
            try:
                return self._request()
            except FAILURES as error:
                said = self._redact(faults.describe(error))
                if "thinking" in said and len(self._messages) == 1 and self._prefix.pop("thinking", None):
                    continue  # Older models and other servers have no adaptive thinking.
                if stop := faults.final(error, said):
                    raise stop from None
                wait, asked = next(waits, None), faults.asked_wait(error)
                if wait is None or asked > LONGEST_WAIT:
                    cause = f"The model is unavailable ({narrow(said, 300)})."
                    raise Stop("unavailable", f"{cause} Check its address, or retry later.") from None
                self._pause(max(asked, wait * random.uniform(0.75, 1)))

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))

    def _request(self) -> Reply:
        self._arrived, reserved = None, 0.0
        try:
            output, reserved = self._affordable()
            message = self._await(self._portal.start_task_soon(self._stream, output))
        except BaseException as error:
            # After we hang up, there is no telling how much more the model wrote and billed.
            hung_up = isinstance(error, Cancelled | Stop)
            self._record(narrow(self._redact(faults.describe(error))), reserved if hung_up else 0)
            raise
        self._record("")
        content = [block.to_dict() for block in message.content if block.type != "text" or block.text.strip()]
        details = message.stop_details
        explanation = (details.explanation or details.category or "") if details else ""
        return Reply(str(message.stop_reason), content, explanation)

    def _affordable(self) -> tuple[int, float]:
        """The longest reply that the budget covers even if the cache has expired, and the money for it."""
        floor, ceiling = (
            price(self._model, prompt=self._tokens, written=self._tokens, output=output)
            for output in (0, MOST_OUTPUT)
        )
        granted = self._meter.reserve(ceiling)
        if granted >= ceiling:
            return MOST_OUTPUT, granted
        output = int(MOST_OUTPUT * (granted - floor) / (ceiling - floor)) if granted > floor else 0
        if output < LEAST_OUTPUT:
            raise Stop(
                "money", "The repair reached its budget. Its work is kept: raise the budget and retry."
            )
        return output, granted

    def _await(self, request: futures.Future[Message]) -> Message:
        try:
            while not futures.wait([request], POLL_SECONDS).done:
                self.check()
            return request.result()
        finally:
            request.cancel()  # Hangs up, even on a silent server.

    async def _stream(self, max_tokens: int) -> Message:
        async with self._client.messages.stream(
            model=self._model, max_tokens=max_tokens, messages=self._marked(), **self._prefix
        ) as stream:
            async for _ in stream:
                self._arrived = stream.current_message_snapshot
        if self._arrived is None or self._arrived.stop_reason is None:  # The SDK raises nothing for this.
            raise RuntimeError("The reply was cut short")
        return self._arrived

    def _marked(self) -> list[Any]:
        """Marks the last prompt's end too, since the cache looks back only 20 blocks from a mark."""
        messages = list(self._messages)
        for index in [index for index, message in enumerate(messages) if message["role"] == "user"][-2:]:
            *rest, last = messages[index]["content"]
            messages[index] = {"role": "user", "content": [*rest, last | CACHED]}
        return messages

    def _record(self, error: str, at_least: float = 0) -> None:
        sent, self._unrecorded = self._unrecorded, []
        if (message := self._arrived) is None:
            self.dollars += at_least
            self._meter.record(Turn(sent, [], dollars=at_least, error=error))
            return
        received = [block.to_dict(warnings=False) for block in message.content or ()]
        usage = message.usage.to_dict(warnings=False) if message.usage else {}
        fresh, written, read, output = (
            count if isinstance(count := usage.get(f"{name}_tokens"), int) else 0
            for name in ("input", "cache_creation_input", "cache_read_input", "output")
        )
        # Some servers count nothing, and a broken stream never says how much it wrote.
        prompt = fresh + written + read or self._tokens
        if error or not output:
            output = max(output, tokens(json.dumps(received)))
        dollars = max(at_least, price(self._model, prompt=prompt, output=output, written=written, read=read))
        self.dollars += dollars
        self._tokens = prompt + (0 if error else output)
        self._meter.record(Turn(sent, self._redact.within(received), prompt, read, output, dollars, error))


@contextmanager
def converse(access: ModelAccess, meter: Meter, redact: Redactor, deadline: float) -> Iterator[Conversation]:
    """Requests run on an event loop in another thread, so that Cancel and the deadline can end one."""
    # The SDK's own retries would wait for as long as the server asks, and could not be cancelled.
    client = anthropic.AsyncAnthropic(api_key=access.key.strip(), base_url=access.base_url, max_retries=0)
    with start_blocking_portal() as portal:
        try:
            yield Conversation(client, portal, access.model, meter, redact, deadline)
        finally:
            portal.call(client.close)
