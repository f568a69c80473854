"""A pytest plugin that needs no option or entry point, so it works however pytest is started."""

from __future__ import annotations

import os
import sys

from .channel import REQUEST, in_repository, send, send_once
from .reporting import Claim, Guard, Running, check_body, report, source_of
from .trace import enter_body

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

JUDGING_HOOKS = (
    "pytest_pyfunc_call pytest_runtest_call pytest_runtest_makereport pytest_runtest_protocol "
    "pytest_runtest_logreport pytest_runtestloop"
)


def adapt(module: Any) -> None:
    original = module.get_config

    def get_config(*arguments: Any, **options: Any) -> Any:
        config = original(*arguments, **options)
        is_worker = Claim.for_worker and "PYTEST_XDIST_WORKER" in os.environ and sys.argv[0] == "-c"
        if Claim.free or is_worker:
            Claim.take()
            config.add_cleanup(Claim.release)
            config.pluginmanager.register(Plugin(config), "greenbump")
        return config

    module.get_config = get_config


def hook(**options: bool) -> Callable[[Any], Any]:
    """What pytest.hookimpl does. pytest itself is only half imported at this point."""

    def mark(function: Any) -> Any:
        function.pytest_impl = options
        return function

    return mark


class Plugin:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.running: Running | None = None
        self.raised = False
        self.only = set(REQUEST["only"])
        get = sys.modules.__getitem__
        python, runner, reports = get("_pytest.python"), get("_pytest.runner"), get("_pytest.reports")
        self.guard = Guard(
            *(python.Function, get("_pytest.unittest").TestCaseFunction, get("unittest").TestCase)
            if "unittest" in sys.modules
            else (python.Function,),
            *(runner, runner.CallInfo, reports.TestReport, reports.BaseReport, Plugin),
            *([get("pytest")] if "pytest" in sys.modules else []),
        )

    def name(self, nodeid: str) -> str:
        file, mark, rest = nodeid.partition("::")
        root = getattr(self.config, "rootpath", None) or self.config.rootdir
        return (in_repository(f"{root}/{file}") or file or ".") + mark + rest

    @hook(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        failure = (yield).excinfo
        if failure and hasattr(failure[1], "path"):
            import traceback

            path = str(failure[1].path)
            report(in_repository(path) or path, "error", "".join(traceback.format_exception(*failure)))

    @hook(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        option = config.option
        option.maxfail, option.continue_on_collection_errors = 0, True
        option.stepwise = option.stepwise_skip = option.lf = False
        coverage = config.pluginmanager.getplugin("_cov")
        if coverage:
            coverage.options.cov_fail_under = 0

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            _report_collection(self.name(report.nodeid), report)

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        send("runner", "pytest")
        if self.only:
            items[:] = [item for item in items if self._is_chosen(self.name(item.nodeid))]

    def _is_chosen(self, test: str) -> bool:
        """A choice may also be all cases of a function, a class, a file or a folder."""
        ends = [index for index, letter in enumerate(test) if letter in "[:/@"]
        return test in self.only or any(test[:end] in self.only for end in ends)

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self.running = running = Running(self.name(item.nodeid))
        self.raised = False
        failure = (yield).excinfo
        self.running = None
        self.guard.check()
        self._check_hooks()
        check_body(getattr(item, "_obj", None), running.test.partition("::")[0])
        if failure:
            running.add("error", f"The run was stopped during this test: {failure[1]!r}")
        elif self.raised and {outcome for outcome, _ in running.outcomes} == {"passed"}:
            running.add("failed", "The test raised an exception, yet was reported as passed.")
        running.finish()

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        enter_body()
        self.raised = bool((yield).excinfo)

    @hook(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if not self.running:  # The controller of xdist: its workers report for themselves.
            return
        if report.outcome == "rerun":
            self.running.outcomes.clear()
        elif report.failed:
            self.running.add("failed" if report.when == "call" else "error", str(report.longrepr))
        elif report.skipped or hasattr(report, "wasxfail"):
            self.running.add("skipped", _reason(report))
        elif report.passed and report.when == "call":
            self.running.add("passed")

    def _check_hooks(self) -> None:
        for name in JUDGING_HOOKS.split():
            for each in getattr(self.config.hook, name).get_hookimpls():
                file = in_repository(source_of(each.function))
                if file:
                    send_once("interference", f"{file} takes part in {name}.")


def _report_collection(name: str, collected: Any) -> None:
    if collected.failed:
        report(name, "error", str(collected.longrepr))
    else:
        report(name, "skipped", _reason(collected))


def _reason(skipped: Any) -> str:
    if hasattr(skipped, "wasxfail"):
        return f"Expected to fail. {skipped.wasxfail}".strip()
    return str(skipped.longrepr[-1] if isinstance(skipped.longrepr, tuple) else skipped.longrepr)
