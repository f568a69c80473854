"""The gateway as real clients in a real sandbox meet it."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from uv import find_uv_bin

from sandbox.gateway.authority import Authority
from sandbox.values import Access, Mount
from tests.support.catalogue import Catalogue
from tests.support.shell import sh

TOKEN = "Bearer planted-token"
OK = (200, {}, b"ok")
STATUS = "curl -s -o /dev/null --path-as-is -w '%{http_code} '"
WHEEL = "/files/acme_lib-1.0-py3-none-any.whl"


@pytest.fixture
def company(tmp_path, monkeypatch):
    """An authority that the host trusts and a sandbox has never heard of."""
    authority = Authority()
    (tmp_path / "company.pem").write_bytes(authority.certificate)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "company.pem"))
    return authority


def as_json(value, content_type="application/json"):
    return 200, {"Content-Type": content_type}, json.dumps(value).encode()


def listing(*urls):
    return (
        200,
        {"Content-Type": "text/html"},
        "".join(f'<a href="{url}#sha256=0">x</a>' for url in urls).encode(),
    )


def private(reply):
    return lambda request: reply if request.headers["Authorization"] == TOKEN else (401, {}, b"")


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_pip_uv_and_npm_install_from_a_private_registry(any_sandbox, serve_web, company, secure):
    registry, files = (serve_web(authority=company if secure else None) for _ in range(2))
    catalogue = Catalogue(
        {"pypi": {"acme": [{"version": "1.0"}]}, "npm": {"@corp/ui": [{"version": "1.0.0"}]}}
    )
    registry.replies = {
        "/simple/acme/": private(
            as_json(catalogue.simple_page(files.url, "acme"), "application/vnd.pypi.simple.v1+json")
        ),
        "/npm/@corp%2fui": private(as_json(catalogue.packument(registry.url, "@corp/ui"))),
        "/npm/@corp/ui/-/ui-1.0.0.tgz": private((200, {}, catalogue.tarball("@corp/ui", "1.0.0"))),
    }
    wheel = "/wheels/acme/1.0/acme-1.0-py3-none-any.whl"
    files.replies = {
        wheel: (200, {}, catalogue.wheel("acme", "1.0")),
        f"{wheel}.metadata": (200, {}, catalogue.metadata("acme", "1.0")),
    }
    node, pip = any_sandbox.runtimes("node")[0], Path(pytest.importorskip("pip").__file__).parent
    roots = (f"{registry.url}/simple", f"{registry.url}/npm")
    result = sh(
        any_sandbox,
        f"""set -e
        PYTHONPATH=/tools python3 -m pip install -q --disable-pip-version-check -t by-pip -i {roots[0]} acme
        uv pip install -q --target by-uv --default-index {roots[0]} acme
        npm install --fetch-retries=0 --no-update-notifier --@corp:registry={roots[1]} @corp/ui
        ls by-pip/acme by-uv/acme; cat package-lock.json; env
        grep -rs planted /tmp /greenbump/sandbox || true""",
        path=("/tools", node.executable.removesuffix("/node")),
        mounts=(Mount(pip, "/tools/pip"), Mount(Path(find_uv_bin()).resolve(), "/tools/uv"), *node.mounts),
        access=Access(roots, credentials=dict.fromkeys(roots, TOKEN)),
    )
    assert result.ok, result.output
    assert f'"resolved": "{registry.url}/npm/@corp/ui/-/ui-1.0.0.tgz"' in result.output
    assert "planted-token" not in result.output
    assert not any("Authorization" in seen.headers for seen in files.seen)


def test_git_fetches_from_an_added_host_and_cannot_push(sandbox, serve_web, company, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "The only commit"], check=True)

    def upload_pack(kind, *options):
        def reply(request):
            argv = [*git, "upload-pack", "--stateless-rpc", *options, "."]
            body = subprocess.run(argv, input=request.body, capture_output=True, check=True).stdout
            banner = b"001e# service=git-upload-pack\n0000" if options else b""
            return 200, {"Content-Type": f"application/x-git-upload-pack-{kind}"}, banner + body

        return reply

    replies = {
        "/lib/info/refs?service=git-upload-pack": upload_pack("advertisement", "--advertise-refs"),
        "/lib/git-upload-pack": upload_pack("result"),
    }
    forge = serve_web(replies, company)
    script = f"git clone -q {forge.url}/lib; git -C lib log --format=%s"
    script += f"; {STATUS} -d x {forge.url}/lib/git-receive-pack"
    assert sh(sandbox, script, access=Access(hosts=(forge.host,))).output == "The only commit\n405 "


def test_only_reads_pass(sandbox, serve_web, company):
    registry = serve_web({"/a": OK}, company)
    options = ["-X PUT", "-X DELETE", "-d x", "-X TRACE", "-I", "-X GET -d x -H X-HTTP-Method-Override:PUT"]
    script = "\n".join(f"{STATUS} {option} {registry.url}/a" for option in options)
    assert sh(sandbox, script, access=Access((registry.url,))).output == "405 405 405 405 200 200 "
    assert [seen.method for seen in registry.seen] == ["HEAD", "GET"]
    assert not {"Content-Length", "X-HTTP-Method-Override"} & registry.seen[-1].headers.keys()


def test_credentials_go_only_below_their_prefix(sandbox, serve_web, company):
    registry = serve_web({"/team/a": (200, {"Set-Cookie": "session=planted"}, b"")}, company)
    inside = ["/team/a", "/team/@corp%2fui?x=1", "/team/auth/", "/team/@auth%2fcore", "/team/a/-/a-1.tgz"]
    outside = [
        "/",
        "/team-b/a",
        "/team/../b",
        "/team/%2e%2e/b",
        "/team/..%2fb",
        "/team/%252e%252e/b",
        "/team/..;/b",
    ]
    account = ["/team/-/npm/v1/tokens", "/team/auth/corp"]
    script = "\n".join(f"curl -si --path-as-is '{registry.url}{path}'" for path in inside + outside + account)
    result = sh(sandbox, script, access=Access(credentials={f"{registry.url}/team": TOKEN}))
    assert [seen.path for seen in registry.seen] == inside + outside + account
    assert [seen.path for seen in registry.seen if seen.headers.get("Authorization") == TOKEN] == inside
    assert "planted" not in result.output


def test_the_host_header_cannot_redirect_a_request(sandbox, serve_web, company):
    registry = serve_web({"/": OK}, company)
    sh(sandbox, f"curl -s -H Host:other.invalid {registry.url}/", access=Access((registry.url,)))
    assert registry.seen[0].headers["Host"] == registry.host


def test_a_registry_that_the_host_does_not_trust_gets_no_credentials(sandbox, serve_web):
    registry = serve_web({"/": OK}, Authority())
    result = sh(sandbox, f"curl -s {registry.url}/", access=Access(credentials={registry.url: TOKEN}))
    assert "CERTIFICATE_VERIFY_FAILED" in result.output
    assert registry.seen == []


def test_a_refused_https_host_is_named_once_and_never_dialled(sandbox, serve_web, company):
    other = serve_web({"/": OK}, company)
    result = sh(sandbox, f"{STATUS} {other.url}/; {STATUS} {other.url}/", access=Access())
    assert result.output.startswith(f"403 403 \nGreenbump refused {other.host}:")
    assert (result.refused_hosts, other.seen) == ((other.host,), [])


def test_plain_http_through_a_tunnel_meets_the_same_rules(sandbox, serve_web):
    registry, other = serve_web({"/": OK}), serve_web()
    script = f"{STATUS} -p {registry.url}/; {STATUS} -p -X PUT {registry.url}/; {STATUS} -p {other.url}/"
    assert sh(sandbox, script, access=Access((registry.url,))).output.startswith("200 405 403 ")


def test_a_redirect_opens_its_target_for_that_command_only(sandbox, serve_web):
    store = serve_web({"/blob?signature=a%2Fb": OK})
    registry = serve_web({"/a": (302, {"Location": f"{store.url}/blob?signature=a%2Fb"}, b"")})
    access = Access(credentials={registry.url: TOKEN})
    assert sh(sandbox, f"curl -sL {registry.url}/a", access=access).output == "ok"
    assert "Authorization" not in store.seen[0].headers
    assert sh(sandbox, f"curl -s {store.url}/blob", access=access).refused_hosts == (store.host,)


@pytest.mark.parametrize("ecosystem", ["python", "npm"])
def test_a_frozen_install_reaches_its_download_host_without_a_page(sandbox, serve_web, ecosystem):
    path = WHEEL if ecosystem == "python" else "/@corp/ui/-/ui-1.0.0.tgz"
    files, other = serve_web({path: OK}), serve_web({path: OK})
    packument = {"homepage": other.url, "versions": {"1.0.0": {"dist": {"tarball": files.url + path}}}}
    pages = {"/r/acme-lib/": private(listing(files.url + path)), "/r/@corp%2fui": private(as_json(packument))}
    root = f"{serve_web(pages).url}/r"
    result = sh(
        sandbox,
        f"{STATUS} {files.url}{path}; {STATUS} {other.url}{path}",
        access=Access((root,), (), {root: TOKEN}),
    )
    assert result.output.startswith("200 403 ")
    assert sh(sandbox, f"curl -s {files.url}{path}", access=Access()).refused_hosts == (files.host,)


def test_a_page_that_an_author_words_opens_nothing(sandbox, serve_web):
    other = serve_web()
    registry = serve_web(
        {"/project/acme/": listing(other.url + WHEEL), "/simple/acme/": listing(f"{other.url}/home")}
    )
    script = f"curl -s {registry.url}/project/acme/ {registry.url}/simple/acme/ {other.url}{WHEEL}"
    assert sh(sandbox, script, access=Access((f"{registry.url}/simple",))).refused_hosts == (other.host,)


@pytest.fixture
def proxy(serve_web, monkeypatch):
    """The company's proxy. It answers for made-up public hosts itself, so nothing leaves the machine."""
    server = serve_web()
    monkeypatch.setenv("http_proxy", f"http://user:planted@{server.host}")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    return server


def test_the_hosts_proxy_is_used_and_stays_secret(sandbox, serve_web, proxy):
    proxy.replies["http://proxied.test/a"] = OK
    near = serve_web({"/a": OK})
    result = sh(
        sandbox,
        f"curl -s http://proxied.test/a {near.url}/a; env",
        access=Access(("http://proxied.test", near.url)),
    )
    assert result.output.startswith("okok")
    assert "planted" not in result.output
    assert [seen.headers["Proxy-Authorization"] for seen in proxy.seen] == ["Basic dXNlcjpwbGFudGVk"]


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_a_public_page_or_redirect_opens_no_internal_address(sandbox, serve_web, proxy, name):
    internal = serve_web({WHEEL: OK})
    url = f"http://{name}:{internal.server_port}{WHEEL}"
    proxy.replies["http://public.test/simple/acme/"] = listing(url)
    proxy.replies["http://public.test/simple/moved/"] = (302, {"Location": url}, b"")
    script = f"curl -sL http://public.test/simple/acme/ {url} http://public.test/simple/moved/"
    result = sh(sandbox, script, access=Access(("http://public.test/simple",)))
    assert (result.refused_hosts, internal.seen) == ((f"{name}:{internal.server_port}",), [])


def test_a_general_public_index_never_hears_a_private_name(sandbox, serve_web, proxy):
    proxy.replies["http://general.test/simple/pip/"] = listing()
    sh(sandbox, f"curl -s {serve_web().url}{WHEEL}", access=Access(("http://general.test/simple",)))
    assert [seen.path for seen in proxy.seen] == ["http://general.test/simple/pip/"]


def test_downloads_run_in_parallel_and_reuse_connections(sandbox, serve_web):
    all_arrived, ports = threading.Barrier(40, timeout=30), []

    def together(request):
        all_arrived.wait()
        ports.append(request.client_address[1])
        return OK

    registry = serve_web({f"/{n}": together for n in range(80)})
    script = f"curl -s --no-progress-meter -Z --parallel-immediate --parallel-max 40 {registry.url}/[0-79]"
    assert sh(sandbox, script, access=Access((registry.url,))).output == "ok" * 80
    assert len(set(ports)) < 80


def test_a_download_that_breaks_off_does_not_look_complete(sandbox, serve_web):
    def break_off(request):
        request.close_connection = True
        return 200, {"Content-Length": 1000}, b"half"

    registry = serve_web({"/a": break_off})
    assert sh(sandbox, f"curl -s {registry.url}/a", access=Access((registry.url,))).exit_code == 18


def test_nonsense_harms_only_its_own_connection(sandbox, serve_web, caplog):
    registry = serve_web({"/": OK})
    lines = [
        r"\0\1\2",
        r"CONNECT\r\n\r\n",
        r"CONNECT [:1 HTTP/1.1\r\n\r\nx",
        r"GET file:///etc/passwd HTTP/1.1\r\n\r\n",
    ]
    script = "\n".join(f"bash -c \"printf '{line}' >/dev/tcp/127.0.0.1/3128\"" for line in lines)
    assert sh(sandbox, f"{script}\ncurl -s {registry.url}/", access=Access((registry.url,))).output == "ok"
    assert caplog.records == []


def test_a_forked_worker_gets_a_gateway_of_its_own(sandbox, serve_web):
    registry = serve_web({"/": OK})
    source = f"""import os, pathlib
from sandbox.choose import open_sandbox
from sandbox.values import Access, Command
sandbox = open_sandbox(pathlib.Path({str(sandbox.home)!r}), "bubblewrap")
fetch = Command(("curl", "-s", "{registry.url}/"), access=Access(("{registry.url}",)))
print(sandbox.run(fetch).output, flush=True)
if os.fork():
    os.wait()
print(sandbox.run(fetch).output)"""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=60)
    assert done.stdout == "ok\n" * 3
