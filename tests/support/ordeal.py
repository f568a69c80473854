"""Upgrades from click to pull request, each with a fault, and what must hold afterwards.

One repository has a package for each lane. A lane upgrades its package again and again, so each new pull
request also comments on the one before it and closes it.
"""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import takewhile

import psutil
from django.db import connection
from django.db.models import Q

from runs.agent.conversation import MOST_OUTPUT
from runs.agent.prices import price
from runs.agent.values import ModelAccess
from runs.models import Event, Group, Installation, Job, Run
from runs.pipeline import budget, forges, policies
from tests.support import acme
from tests.support.gitea import PAGE
from tests.support.havoc import Havoc, plan
from tests.support.installation import ask, until
from tests.support.model import Model

LANES = ("aardvark", "buffalo", "cheetah")
LIBRARY = "def {}():\n    return 1\n"
APP = "import {0}\n\n\ndef one():\n    return {0}.{1}()\n"
TESTS = "import unittest\n\n\nclass Tests(unittest.TestCase):\n"  # Which needs nothing installed.
TEST = "    def test_{0}(self):\n        import use_{0}\n\n        assert use_{0}.one() == 1\n\n"
# Every reply is as long as it may be, and a run can pay for three and a half.
RUN_DOLLARS = round(3.5 * price(ModelAccess.model, prompt=0, output=MOST_OUTPUT), 2)
GAVE_UP = "Its worker died|reached its budget"


@dataclass
class Case:
    package: str
    version: str
    fault: str
    moment: str
    seconds: float
    broken: bool
    run: int = 0
    group: int = 0
    approved: str = ""
    struck: int = 0
    answer_lost: bool = False
    earlier: "Case | None" = None
    pull: int = 0
    bad_replies: list = field(default_factory=list)

    def __str__(self):
        return f"{self.package} {self.version}: {self.fault} at {self.moment}"

    def reaches(self, moment):
        """True if its fault is due now."""
        due = moment == self.moment and not self.struck
        due |= moment == self.moment and self.fault == "kill_every_payer" and self.struck < 4
        self.struck += due
        return due

    def is_about(self, request):
        closing = self.earlier and re.search(rf"/{self.earlier.pull}(/|$)", request.path)
        return closing or f"{self.package}-{self.version}".encode() in request.body


class Ordeal:
    def __init__(self, world, host, installation, chance, runs):
        self.installation, self.failures, self.billed = installation, [], {}
        self.over, self.current, self.lanes = False, {}, {name: [] for name in LANES}
        self._deal(chance, plan(chance, runs, bool(installation.postgres)))
        self._lay_out(world)
        self.hosted = host()
        self.havoc = Havoc(installation, self.hosted)
        self._stand_in(world)

    @property
    def cases(self):
        return [case for lane in self.lanes.values() for case in lane]

    def _deal(self, chance, faults):
        for number, (fault, moment) in enumerate(faults):
            name = LANES[number % len(LANES)]
            lane, broken = self.lanes[name], moment in ("Model", "Verify")
            case = Case(name, f"1.{len(lane) + 1}.0", fault, moment, chance.uniform(2, 8), broken)
            case.earlier = lane[-1] if lane else None
            lane.append(case)

    def _lay_out(self, world):
        def release(name, version, broken=False):
            source = LIBRARY.format("new" if broken else "old")
            return {"version": version, "files": {f"{name}/__init__.py": source}}

        pypi = {
            name: [release(name, "1.0.0"), *(release(name, one.version, one.broken) for one in lane)]
            for name, lane in self.lanes.items()
        }
        files = {f"use_{name}.py": APP.format(name, "old") for name in LANES}
        files["requirements.txt"] = "".join(f"{name}==1.0.0\n" for name in LANES)
        files["test_all.py"] = TESTS + "".join(map(TEST.format, LANES))
        files["greenbump.toml"] = 'checks.tests = "python -m unittest"\n'
        world.start(files, pypi, base={".python-version": acme.PYTHON_PROJECT[".python-version"]})

    def _stand_in(self, world):
        self.front = self.hosted.front()
        forward = self.front.handle
        self.front.handle = lambda request: self.havoc.forge_answer(
            request, forward, [*self.current.values()]
        )
        self.front.handle_error = lambda *_: None  # Killed clients hang up.
        world.index.is_down = self.havoc.registry.now
        for name, value in world.stack.enter_context(Model(self._reply)).env.items():
            world.monkeypatch.setenv(name, value)

    def _reply(self, request, turn):
        (case,) = [one for one in [*self.current.values()] if f"{one.package}.old" in json.dumps(request)]
        cost = price(request["model"], prompt=len(json.dumps(request)) // 4, output=request["max_tokens"])
        run = case.run
        if case.reaches("Model"):
            self.havoc.strike(case)
            connection.close()
        if case.bad_replies:
            return case.bad_replies.pop()
        self.billed[run] = self.billed.get(run, 0) + cost
        fix = acme.writes({f"use_{case.package}.py": APP.format(case.package, "new")})["calls"]
        finish = acme.call("finish", broke="A name.", changed="Renamed.", risk="low", risk_reason="Small.")
        return {"calls": [*fix, finish], "usage": {"output_tokens": request["max_tokens"]}}

    def go_through(self):
        forges.connect_forge(None, "gitea", self.front.url, token=self.hosted.user.token)
        Installation.objects.filter(pk=Installation.get().pk).update(monthly_dollars=10**6)
        self.installation.start_all(len(LANES))
        location = f"{self.front.url}/{self.hosted.name}.git"
        self.repository = self.installation.click("/repositories", location=location)["id"]
        until(lambda: Run.objects.filter(state=Run.State.FINISHED).exists(), "the first pass")
        policy = f'schedule = "off"\nbudget.run_dollars = {RUN_DOLLARS}'
        policies.save_policy(None, Run.objects.get().repository, policy)
        with ThreadPoolExecutor(len(LANES)) as pool:
            try:
                list(pool.map(self._lane, self.lanes.values()))
            finally:
                self.over = True  # Or Ctrl-C would wait for every run.
        for thread in self.havoc.threads:
            thread.join()

    def _lane(self, cases):
        for case in takewhile(lambda _: not self.over, cases):
            self.current[case.package] = case
            try:
                self._upgrade(case)
                self._publish(case)
                assert case.struck, "The moment for its fault never came."
            except AssertionError as error:
                self.failures.append(f"{case}: {error}")
                print("FAILED", self.failures[-1], flush=True)
        connection.close()

    def _upgrade(self, case):
        """Greenbump may give up on a run that is struck again and again, if it says so."""
        for _ in range(2):
            wish = {"name": case.package, "target": case.version}
            run = self.installation.click(f"/repositories/{self.repository}/upgrade", **wish)
            case.run, case.group = run["id"], run["group_id"]
            self._pass(case, "Queued")
            until(lambda: self._has_ended(case), "the run to end", pause=0.3)
            group = ask(lambda: Group.objects.select_related("run").get(pk=case.group))
            if group.verdict == "verified":
                case.approved = group.run.commit
                return
            assert re.search(GAVE_UP, f"{group.reasons} {group.problem}"), (group.reasons, group.problem)
        raise AssertionError("Greenbump gave up twice.")

    def _has_ended(self, case):
        self.installation.revive()
        ended = not Run.objects.filter(pk=case.run, state__in=Run.ACTIVE).exists()
        if Event.objects.filter(run=case.run, kind=Event.Kind.STEP, text=case.moment).exists():
            self._pass(case, case.moment)
        return ended

    def _publish(self, case):
        self.installation.click(f"/groups/{case.group}/approve", commit=case.approved)
        self._pass(case, "Approved")

        def settled():
            self.installation.revive()
            group = Group.objects.select_related("pull").get(pk=case.group)
            owed = Job.objects.filter(key=f"publish:{case.group}").exists()
            return group.state != Group.State.APPROVED and not owed and group

        group = until(settled, "the approval to be published")
        assert group.state == Group.State.PUBLISHED, (group.state, group.problem, group.reasons)
        case.pull = group.pull.number
        if case.earlier and case.earlier.pull:
            until(lambda: self.hosted.pull(case.earlier.pull)["state"] == "closed", "the older one to close")

    def _pass(self, case, moment):
        if case.reaches(moment):
            self.havoc.strike(case)

    def lost_or_stuck(self):
        until(lambda: not Job.objects.exclude(kind__in=("poll", "pull")).exists(), "every job to be done")
        unsettled = Group.objects.filter(state__in=(Group.State.WORKING, Group.State.APPROVED))
        return [*Run.objects.filter(state__in=Run.ACTIVE), *unsettled]

    def wrong_on_the_forge(self):
        """Each approval has one pull request with its commit. The next closes it, with one comment."""
        pulls = []
        while page := self.hosted.api("GET", f"/pulls?state=all&page={len(pulls) // PAGE + 1}"):
            pulls += page
            if len(page) < PAGE:
                break
        for case in self.cases:
            group = Group.objects.get(pk=case.group)
            commits = {case.approved, *group.runs.filter(kind="refresh").values_list("commit", flat=True)}
            last = case is self.lanes[case.package][-1]
            found = [
                (pull["head"]["sha"], pull["state"], len(self.hosted.comments(pull["number"])))
                for pull in pulls
                if pull["head"]["label"] == group.branch
            ]
            wanted = [(group.approved_commit, "open" if last else "closed", 0 if last else 1)]
            if found != wanted or group.approved_commit not in commits:
                yield f"{case}: {found}, not {wanted}"

    def overspent(self):
        """By the model's own bill, which Greenbump's books must cover too."""
        books = {run: budget.spent(Q(run=run)) for run in self.billed}
        return [
            (run, billed, books[run])
            for run, billed in self.billed.items()
            if not billed <= books[run] + 1e-6 <= RUN_DOLLARS + 2e-6
        ]

    def left_behind(self):
        hosts = self.installation.folder
        deadline = time.monotonic() + 120
        while True:
            left = [*hosts.glob("*/work/*"), *hosts.glob("*/sandboxes/*")]
            left += [
                one.info
                for one in psutil.process_iter(["cmdline"])
                if str(hosts) in " ".join(one.info["cmdline"] or ())
            ]
            if not left or time.monotonic() > deadline:
                return left
            time.sleep(1)
