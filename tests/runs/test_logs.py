import base64
import json

from tests.support.home import Home

STORE = "models.Forge.objects.create(url='u', token='made-up-forge-token')"
CARELESS = """
import base64, logging, os
from django.conf import settings
from runs.logs import current_job

log, token = logging.getLogger("runs.careless"), models.Forge.objects.get().token
log.info("Started.")
current_job.set("run:7")
log.warning("stored %s, encoded %s", token, base64.b64encode(f"me:{token}".encode()).decode())
log.warning("given %s, own %s", os.environ["ANTHROPIC_API_KEY"], settings.ENCRYPTION_KEYS)
log.warning("at https://me:made-up-url-password@git.example.com/a and /join/made-up-link/")
logging.getLogger("celery").error("AUTH made-up/redis")
try:
    raise ValueError(f"refused {token}\\n" + '{"level": "forged"}')
except ValueError:
    logging.getLogger("django.request").exception("Internal Server Error: /welcome/made-up-link/")
"""
GIVEN = {
    "ANTHROPIC_API_KEY": "made-up-model-key",
    "GREENBUMP_REDIS_URL": "redis://:made-up%2Fredis@127.0.0.1",
}


def logged(home):
    home.script(STORE)
    text = home.script(CARELESS).stderr.decode()
    key = (home.folder / "keys").read_text().strip()
    assert not [
        one for one in ("made-up", base64.b64encode(b"made-up-forge").decode()[:12], key) if one in text
    ]
    return text.splitlines()


def test_json_is_one_record_a_line_with_its_job_and_no_secret(tmp_path):
    home = Home(tmp_path, GREENBUMP_LOG_FORMAT="json", GREENBUMP_LOG_LEVEL="info", **GIVEN)
    records = [json.loads(line) for line in logged(home)]
    assert [one["level"] for one in records] == ["info", *["warning"] * 3, "error", "error"]
    assert [one.get("job") for one in records] == [None, *["run:7"] * 5]
    assert records[3]["message"] == "at https://[redacted]@git.example.com/a and /join/[redacted]/"
    assert "ValueError: refused [redacted]" in records[-1]["detail"]


def test_text_is_redacted_too_and_quiet_by_default(tmp_path):
    assert " warning [run:7] stored [redacted], " in logged(Home(tmp_path, **GIVEN))[0]
