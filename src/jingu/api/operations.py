"""`/health`, and `/metrics` for Prometheus."""

import asyncio
import hmac
import itertools
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from jingu import __version__
from jingu.api.http import identify, json_response, services_of
from jingu.api.routing import PublicRoute, router
from jingu.platform.errors import Forbidden, Unavailable
from jingu.platform.monitoring.metrics import BOUNDS_S, COUNTERS, Metrics
from jingu.services import Services

public = router("Installation", PublicRoute, prefix="")

Gauge = tuple[str, str, str, Mapping[str, float]]
"""Name, help text, label (or '') and the value for each of the label's values."""


@public.get("/health")
async def health(request: Request) -> Response:
    """Answers 200 whenever the store answers, whatever the state of models and channels. Needs no token."""
    report = await services_of(request).checkup.health()
    return json_response(report, 200 if report["status"] == "ok" else 503)


@public.get("/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"bearer": []}]})
async def metrics(request: Request) -> Response:
    """Returns the metrics in Prometheus's text format. Takes the owner's token, or JINGU_METRICS_TOKEN."""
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
    platform, up = services.platform, True
    stored: list[Gauge] = []
    try:
        async with asyncio.timeout(3):
            await platform.store.ping()
        # A store that is slow, as while it builds an index, is still up. Prometheus waits 10 s in all.
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                stored = await _stored_gauges(services)
    except (Unavailable, TimeoutError):
        up = False
    channels = {name: float(channel.status() == "ok") for name, channel in platform.outbox.channels.items()}
    return [
        ("info", "The version of Jingu.", "version", {__version__: 1}),
        ("store_up", "1 if the store answers.", "", {"": float(up)}),
        ("channel_up", "1 if the channel has no fault.", "channel", channels),
        ("disk_free_bytes", "Room left in the data folder.", "", {"": shutil.disk_usage(platform.home).free}),
        *stored,
    ]


async def _stored_gauges(services: Services) -> list[Gauge]:
    """Returns the gauges that come from the store, which all servers on one database share."""
    platform, changes = services.platform, services.improver.changes
    today = await services.models.spend.today()
    return [
        ("skills", "Skills.", "status", await services.library.ledger.count_by_status()),
        ("changes_open", "Changes that are proposed or on trial.", "state", await changes.count_open()),
        ("decisions_open", "Questions for the owner.", "", {"": await platform.decisions.count_open()}),
        ("jobs_due", "Background jobs that run or wait to.", "kind", await platform.jobs.count_due()),
        ("messages_waiting", "Messages not yet delivered.", "", {"": await platform.outbox.count_waiting()}),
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
