"""Webhooks in both directions. One that arrives is only a reason to look, so a repeat does no harm."""

import hashlib
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from runs.forges.values import Event, Refused
from runs.models import Delivery, Forge, PullRequest, Repository
from runs.models.groups import Lookout
from runs.pipeline import forges, jobs


def receive(forge: Forge, headers: Mapping[str, str], body: bytes) -> None:
    """Raises Refused unless the forge signed it. It asks the forge nothing, so the answer is prompt."""
    event = forges.client(forge).parse_webhook(headers, body, forge.webhook_secret)
    with transaction.atomic():
        if Delivery.objects.get_or_create(key=digest(forge.pk, event.delivery))[1]:
            for repository in forge.repositories.filter(full_name__iexact=event.repo, scheduled=True):
                Lookout.objects.filter(pk=repository.pk).update(heard_at=timezone.now())
                _wake(repository, event)


def install(repository: Repository, forge: Forge, lookout: Lookout) -> None:
    """Tried once for each address, secret and set of credentials."""
    url = f"{settings.PUBLIC_URL}/hooks/{forge.pk}/"
    attempt = digest(url, forge.webhook_secret, forge.token, forge.app_key)
    if attempt == lookout.hook:
        return
    note = ""
    if not settings.PUBLIC_URL or (_on_loopback(url) and not _on_loopback(forge.url)):
        note = "The forge is polled. For webhooks, set GREENBUMP_URL to an address that it can reach."
    else:
        try:
            forges.client(forge).install_webhook(repository.full_name, url, forge.webhook_secret)
        except Refused as error:
            note = f"The forge is polled, since no webhook could be installed: {error}"
    Lookout.objects.filter(pk=lookout.pk).update(hook=attempt, hook_note=note)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _wake(repository: Repository, event: Event) -> None:
    if event.kind == "other":
        return
    about = Q(number=event.number) if event.number else Q(head=event.commit) | Q(branch=event.branch)
    rows = repository.pulls.filter(about, state=PullRequest.State.OPEN)
    for row in rows:
        jobs.enqueue("pull", row.pk, repository)
    on_base = event.kind == "push" and Lookout.objects.filter(pk=repository.pk, branch=event.branch).exists()
    if on_base or (event.kind == "pull" and not rows):
        jobs.enqueue("poll", repository.pk, repository)


def _on_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
