"""The small pieces that templates are built from."""

from collections.abc import Mapping
from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from dashboard.display import ansi, text
from dashboard.views.packages import OUTCOMES
from runs import wording
from runs.models import Registry, Run

register = template.Library()
register.filter("markdown", text.markdown)
register.filter("ticks", text.ticks)

# The tone and icon of each word that the pages show as a status.
_LOOKS = {
    ("good", "check"): "verified passed ready green",
    ("warn", "half"): "unverified unproven",
    ("bad", "cross"): "failed stopped red",
    ("busy", "spinner"): "working running approved",
    ("plain", "clock"): "queued deferred pending",
    ("good", "pull"): "published open",
    ("done", "merge"): "merged",
    ("warn", "alert"): "escalated",
    ("good", "dot"): "accepted",
    ("plain", "point"): "finished",
}
_LOOK = {word: look for look, words in _LOOKS.items() for word in words.split()}
_TONES = dict.fromkeys(("critical", "high", "security", "removed"), "bad")
_TONES |= dict.fromkeys(("medium", "major", "major_migration", "changed"), "warn")


@register.simple_tag
def icon(name: str, tone: str = "") -> SafeString:
    return format_html('<svg class="icon {0} {1}" aria-hidden="true"><use href="#i-{0}"/></svg>', name, tone)


@register.simple_tag
def mark(word: str) -> SafeString:
    tone, name = _LOOK.get(word, ("plain", "dash"))
    return icon(name, tone)


@register.simple_tag
def status(word: str, label: str = "") -> SafeString:
    return format_html('<span class="status">{}{}</span>', mark(word), label or word.capitalize())


@register.simple_tag
def badge(word: str, label: str = "") -> SafeString:
    return format_html('<span class="badge {}">{}</span>', _TONES.get(word, ""), label or word.capitalize())


@register.filter
def tone(word: str) -> str:
    return _LOOK.get(word, ("plain",))[0]


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return "never"
    seconds = (timezone.now() - moment).total_seconds()
    units = (("y", 31_536_000), ("mo", 2_592_000), ("d", 86_400), ("h", 3_600), ("m", 60))
    amount = next((f"{int(abs(seconds) // size)}{unit}" for unit, size in units if abs(seconds) >= size), "")
    words = "just now" if not amount else f"{amount} ago" if seconds > 0 else f"in {amount}"
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', f"{moment:%Y-%m-%d %H:%MZ}", words)


@register.filter
def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 else f"{int(seconds)}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


@register.filter
def since(end: datetime, start: datetime) -> float:
    return (end - start).total_seconds()


@register.filter
def dollars(amount: float) -> str:
    return f"${amount:.3f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


@register.filter
def count(number: int, nouns: str) -> str:
    """`3|count:"run"` or `3|count:"advisory,advisories"`."""
    return wording.count(number, *nouns.split(","))


@register.filter
def subject(run: Run) -> str:
    return run.group.title if run.group else run.get_kind_display().capitalize()


@register.filter
def track(record: Mapping[str, int]) -> str:
    return ", ".join(f"{record[name]} {name}" for name in OUTCOMES if record[name])


@register.filter
def terminal(output: str) -> SafeString:
    return mark_safe("\n".join(ansi.to_html(ansi.lines_of(output)[-200:])))


@register.filter
def web_url(url: str) -> str:
    """Addresses come from forges and packages, and a link must not be able to run a script."""
    return url if url.startswith(("https://", "http://")) else "#"


@register.filter
def language(ecosystem: str) -> str:
    return str(dict(Registry.Ecosystem.choices).get(ecosystem, ecosystem))
