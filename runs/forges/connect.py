import re
from dataclasses import replace

from runs.forges.addresses import web_address
from runs.forges.gitea import Gitea
from runs.forges.github import GitHub
from runs.forges.gitlab import GitLab
from runs.forges.values import Credentials, Forge, Refused


def connect(kind: str, url: str, credentials: Credentials) -> Forge:
    """Makes no request. `url` is the forge's web address. Keep the result: it caches, and is thread-safe."""
    url, token = web_address(url), credentials.token.strip()
    as_app = kind == "github" and not token and credentials.app_id and credentials.private_key
    if not as_app and not re.fullmatch("[!-~]+", token):
        raise Refused("The forge's token is missing or holds stray characters. Paste it again.")
    if kind == "github":
        return GitHub(url, replace(credentials, token=token))
    if kind == "gitlab":
        return GitLab(url, token)
    if kind in ("gitea", "forgejo"):
        return Gitea(url, token)
    raise Refused(f"{kind!r} is not a kind of forge. Choose github, gitlab or gitea.")
