"""`greenbump serve` as a process of its own, and Chromium to look at it."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx

PASSWORD = "made-up-password-1"
# Whatever a page or the browser itself asks for, only loopback resolves.
QUIET = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def serving(*options, env=None):
    """Yields its address, its one-time link if it printed one, and a way to read its output."""
    program = "import sys; from dashboard.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "serve", "--port", "0", *options]
    with tempfile.NamedTemporaryFile() as log:
        output = Path(log.name).read_text
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | {"COLUMNS": "500"} | (env or {})
        )
        try:
            while not (url := re.search(r"http://127\.0\.0\.1:\d+", output())):
                assert process.poll() is None, output()
                time.sleep(0.1)
            httpx.get(f"{url[0]}/healthz", timeout=120, trust_env=False).raise_for_status()
            link = re.search(r"http\S+/welcome/\S+", output())
            yield SimpleNamespace(url=url[0], link=link and link[0], output=output, pid=process.pid)
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait(60)
            print(output())


@contextmanager
def chromium(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def create_account(page, name):
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("The same again").fill(PASSWORD)
    button(page, "Create account").click()
