"""`/health`, and `/metrics` for Prometheus."""

import asyncio
import hmac
import itertools
import shutil
from collections.abc import Iterator
from typing import Any

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from jingu import __version__
from jingu.api.http import identify, json_response, services_of
from jingu.api.routing import PublicRoute, router
from jingu.platform.background.jobs import JOBS
from jingu.platform.errors import Forbidden, Unavailable
from jingu.platform.messaging.decisions import DECISIONS
from jingu.platform.messaging.outbox import LETTERS
from jingu.platform.monitoring.metrics import BOUNDS_S, COUNTERS, Metrics
from jingu.platform.store import In, Range
from jingu.services import Services
from jingu.skills.records import CHANGES, SKILLS

public = router("Installation", PublicRoute, prefix="")

Gauge = tuple[str, str, str, dict[str, float]]
"""Name, help text, label (or '') and the value for each of the label's values."""


@public.get("/health")
async def health(request: Request) -> Response:
    """200 whenever the store answers, whatever the state of models and channels. Needs no token."""
    report = await services_of(request).checkup.health()
    return json_response(report, 200 if report["status"] == "ok" else 503)


@public.get("/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"bearer": []}]})
async def metrics(request: Request) -> Response:
    """In Prometheus's text format. Takes the owner's token, or JINGU_METRICS_TOKEN."""
    services = services_of(request)
    token = services.platform.settings.metrics_token
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    scraper = (
        token
        and scheme.lower() == "bearer"
        and hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    )
    if not scraper and not (await identify(request)).is_owner:
        raise Forbidden("This route needs the owner's token, or JINGU_METRICS_TOKEN.")
    text = _render(services.platform.metrics, await _gauges(services))
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")


async def _gauges(services: Services) -> list[Gauge]:
    platform = services.platform
    try:
        async with asyncio.timeout(3):
            stored = await _stored(services)
    except (Unavailable, TimeoutError):
        stored = []
    channels = {name: float(channel.status() == "ok") for name, channel in platform.outbox.channels.items()}
    return [
        ("info", "The version of Jingu.", "version", {__version__: 1}),
        ("store_up", "1 if the store answers.", "", {"": float(bool(stored))}),
        ("channel_up", "1 if the channel has no fault.", "channel", channels),
        ("disk_free_bytes", "Room left in the data folder.", "", {"": shutil.disk_usage(platform.home).free}),
        *stored,
    ]


async def _stored(services: Services) -> list[Gauge]:
    """These describe the installation, so all servers on one database report the same."""
    store, now = services.platform.store, services.platform.clock.now()

    async def by(collection: Any, field: str, **where: Any) -> dict[str, float]:
        return {group.key[0]: group.size for group in await store.tally(collection, where, by=[field])}

    await store.ping()
    today, waiting = await services.models.spend.today(), await store.count(LETTERS, {"state": "waiting"})
    changes = {"proposed": 0.0, "trial": 0.0} | await by(CHANGES, "state", state=In(("proposed", "trial")))
    return [
        ("skills", "Skills.", "status", await by(SKILLS, "status")),
        ("changes_open", "Changes that are proposed or on trial.", "state", changes),
        (
            "decisions_open",
            "Questions for the owner.",
            "",
            {"": await store.count(DECISIONS, {"state": "open"})},
        ),
        (
            "jobs_due",
            "Background jobs that run or wait to.",
            "kind",
            await by(JOBS, "kind", due=Range(lte=now)),
        ),
        ("messages_waiting", "Messages not yet delivered.", "", {"": waiting}),
        ("spend_today_usd", "What the models have cost today.", "", {"": today["cost"]}),
        ("spend_cap_reached", "1 if a daily cap stops model calls.", "", {"": float(today["reached"])}),
    ]


def _render(counted: Metrics, gauges: list[Gauge]) -> bytes:
    from prometheus_client import CollectorRegistry, ProcessCollector, core, generate_latest
    from prometheus_client.registry import Collector

    class Families(Collector):
        def collect(self) -> Iterator[core.Metric]:
            for name, (text, labels) in COUNTERS.items():
                counter = core.CounterMetricFamily(f"jingu_{name}", text, labels=labels)
                for values, amount in counted.counters[name].items():
                    counter.add_metric(values, amount)
                yield counter
            for name, text, histogram in (
                ("run", "How long runs took.", counted.run_seconds),
                ("model_call", "How long calls to models took.", counted.model_seconds),
            ):
                bounds, totals = [*map(str, BOUNDS_S), "+Inf"], itertools.accumulate(histogram.counts)
                buckets = list(zip(bounds, totals, strict=True))
                yield core.HistogramMetricFamily(f"jingu_{name}_seconds", text, buckets, histogram.total)
            for name, text, label, samples in gauges:
                gauge = core.GaugeMetricFamily(f"jingu_{name}", text, labels=[label] if label else [])
                for value, amount in samples.items():
                    gauge.add_metric([value] if label else [], amount)
                yield gauge

    registry = CollectorRegistry()
    registry.register(Families())
    ProcessCollector(registry=registry)
    return generate_latest(registry)
