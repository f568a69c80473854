"""The faults of the fault test. All come from outside: signals to our own processes, and bad answers."""

import os
import re
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from celery import Celery
from django.db import connection
from django.db.models import Q

from runs import tasks
from runs.models import Job
from runs.pipeline import jobs
from tests.support.forges.front import Response
from tests.support.installation import ask, until

STEPS = ("Queued", "Preflight", "Baseline", "Bump and lock", "Install and check", "Model", "Verify")
# Each is just after the forge has done it, and before the worker hears so.
WRITES = {
    "Pushed": r"POST .*/git-receive-pack",
    "Opened": r"POST .*/pulls$",
    "Commented": r"POST .*/comments$",
    "Closed": r"PATCH .*/pulls/\d+$",
}
PUBLISHING = ("Approved", *WRITES)
ANY_TIME = (*STEPS, *PUBLISHING)
STALL_SECONDS = 35  # Longer than the clients of the forge and the registry wait.
EVERYWHERE = {
    "kill_worker": ANY_TIME,
    "kill_web": ("Queued", "Install and check", "Approved", "Pushed"),
    "deliver_twice": ("Queued", "Verify", "Approved", "Pushed", "Commented"),
    "fail_forge": ("Queued", "Approved", "Pushed", "Opened", "Commented"),
    "lose_forge_answer": tuple(WRITES),
    "stall_forge": ("Queued", "Approved", "Opened", "Commented"),
    "limit_forge": ("Queued", "Pushed"),
    "fail_registry": ("Queued", "Baseline", "Bump and lock"),
    "stall_registry": ("Queued", "Bump and lock"),
    "fail_model": ("Model",),
    "stall_model": ("Model",),
    "kill_every_payer": ("Model",),
    "move_base": ("Verify",),
}
AT_SCALE = {
    "crash_redis": ("Queued", "Baseline", "Approved", "Pushed"),
    "crash_database": ("Queued", "Baseline", "Model", "Verify", "Approved", "Pushed", "Opened", "Commented"),
    "kill_host": ("Install and check", "Pushed"),
    "freeze_worker": ("Install and check", "Model", "Pushed"),
}
# These come first, so that even the shortest test meets them.
FIRST = [("kill_worker", "Install and check"), ("fail_forge", "Queued"), ("kill_worker", "Pushed")]


def plan(chance, runs, at_scale):
    """Every fault at every moment, shuffled, and then again."""
    faults = EVERYWHERE | (AT_SCALE if at_scale else {})
    deck = [(fault, moment) for fault, moments in faults.items() for moment in moments]
    chosen = [*FIRST, ("crash_database", "Opened") if at_scale else ("kill_web", "Approved")]
    chosen += chance.sample([one for one in deck if one not in chosen], len(deck) - len(chosen))
    while len(chosen) < runs:
        chosen += chance.sample(deck, len(deck))
    return chosen[:runs]


@dataclass
class Outage:
    """Until then a service answers badly, or not at all."""

    ends: float = 0
    how: str = ""

    def begin(self, how, seconds):
        self.how, self.ends = how, time.monotonic() + seconds

    def now(self):
        """How it fails this request, if it does. A stall is waited out here."""
        how = self.how if time.monotonic() < self.ends else ""
        if how == "stall":
            time.sleep(STALL_SECONDS)
        return how


class Havoc:
    def __init__(self, installation, hosted):
        self.installation, self.hosted = installation, hosted
        self.forge, self.registry = Outage(), Outage()
        self.pickups, self.threads = [], []
        self._servers = threading.Lock()

    def strike(self, case):
        print(f"{time.strftime('%X')} {case}", flush=True)
        getattr(self, case.fault)(case)

    def kill_worker(self, case):
        if pid := self._worker_of(case):
            self._silence([pid], lambda: os.kill(pid, signal.SIGKILL))

    kill_every_payer = kill_worker

    def kill_host(self, case):
        if (pid := self._worker_of(case)) and (name := self.installation.host_of(pid)):
            self._restart(name)

    def freeze_worker(self, case):
        """As on a host that is cut off, only the lease tells. Afterwards it wakes and tries to go on."""
        if pid := self._worker_of(case):
            watcher = self._silence([pid], lambda: os.kill(pid, signal.SIGSTOP))
            self._later(lambda: (watcher.join(), self._thaw(pid)))

    def kill_web(self, case):
        """With SQLite this takes the workers, the scheduler and the database's users with it."""
        self._restart("web")

    def crash_redis(self, case):
        self._crash(self.installation.redis, case.seconds)

    def crash_database(self, case):
        self._crash(self.installation.postgres, case.seconds)

    def deliver_twice(self, case):
        """Every job that is owed gets a second message, and is done a second time."""
        app = Celery(set_as_current=False)
        app.conf.update(tasks.broker(self.installation.folder / "web"))
        for job in ask(lambda: list(Job.objects.select_related("repository"))):
            ask(lambda job=job: jobs.enqueue(job.kind, job.subject, job.repository))
            with suppress(Exception):  # Redis may be down.
                app.send_task("work", (job.queue,), queue=job.queue)
        app.close()

    def fail_forge(self, case):
        self.forge.begin("fail", case.seconds)

    def stall_forge(self, case):
        self.forge.begin("stall", case.seconds)

    def limit_forge(self, case):
        self.forge.begin("limit", case.seconds)

    def lose_forge_answer(self, case):
        case.answer_lost = True

    def fail_registry(self, case):
        self.registry.begin("fail", case.seconds * 2)

    def stall_registry(self, case):
        self.registry.begin("stall", case.seconds)

    def fail_model(self, case):
        case.bad_replies = [
            {"status": 529, "type": "overloaded_error", "message": "Overloaded"},
            {"cut": True},
        ]

    def stall_model(self, case):
        time.sleep(STALL_SECONDS)
        case.bad_replies = [{"cut": True}]

    def move_base(self, case):
        self.hosted.user.commit(self.hosted.name, {"NOTES.md": f"{case}\n"})

    def forge_answer(self, request, forward, cases):
        if refusal := self._forge_refusal():
            return refusal
        response = forward(request)
        line = f"{request.method} {request.path}"
        for moment in (moment for moment, pattern in WRITES.items() if re.match(pattern, line)):
            for case in cases:
                if case.is_about(request) and case.reaches(moment):
                    self.strike(case)
                    connection.close()
                    return Response(502) if case.answer_lost else self._forge_refusal() or response
        return response

    def _forge_refusal(self):
        if (how := self.forge.now()) == "limit":
            return Response(429, headers={"Retry-After": 3})
        return Response(503) if how else None

    def _worker_of(self, case):
        """The process that has the case's job, or else one that might take it."""
        publishing = case.moment in PUBLISHING
        role, its = ("quick", Q(kind__in=jobs.WRITERS)) if publishing else ("slow", Q(key=f"run:{case.run}"))
        holder = ask(lambda: jobs.running().filter(its).values_list("worker", flat=True).first()) or ""
        pids = self.installation.pids(role)
        return next((pid for pid in pids if f":{pid}:" in holder), next(iter(pids), None))

    def _restart(self, name):
        pids = [pid for role in jobs.QUEUES for pid in self.installation.pids(role)]
        its = [pid for pid in pids if self.installation.host_of(pid) == name]
        self._silence(its, lambda: self.installation.restart(name))

    def _silence(self, pids, blow):
        """Times how long it takes until other workers have all of their jobs."""
        its = Job.objects.filter(worker__regex=f":({'|'.join(map(str, pids))}):")
        with suppress(ProcessLookupError):
            blow()
        started = time.monotonic()

        def watch():
            if ask(its.exists):
                until(lambda: not its.exists(), "a dead worker's job to be picked up")
                self.pickups.append(time.monotonic() - started)

        return self._later(watch)

    def _thaw(self, pid):
        if self.installation.host_of(pid):
            os.kill(pid, signal.SIGCONT)

    def _crash(self, server, seconds):
        with self._servers:
            server.crash()
            time.sleep(seconds)
            server.start()

    def _later(self, work):
        def closing():
            try:
                work()
            finally:
                connection.close()

        self.threads.append(thread := threading.Thread(target=closing))
        thread.start()
        return thread
