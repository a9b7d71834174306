"""Sends the command line's spans to the collector that OpenTelemetry's variables name."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from stretto.core import UsageError
from stretto.extras import how_to_install

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

FLUSH_SECONDS = 2.0
# The SDK's own 2,048 would drop spans of a run that fans out.
MAX_QUEUED_SPANS = 32_768

log = logging.getLogger("stretto")


@contextmanager
def exporting() -> Iterator[None]:
    """Export the spans of the runs in the block, if the variables name a collector.

    The provider is not made the global one. Other libraries would then export too: a model's SDK
    each call a second time, and the web server each address, with its token.
    """
    if not (provider := _provider()):
        yield
        return
    from stretto.telemetry.spans import Spans

    Spans.provider = provider
    try:
        yield
    finally:
        Spans.provider = None
        # In a thread, because the SDK would try a dead collector for half a minute.
        flushing = threading.Thread(target=provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(FLUSH_SECONDS)
        if flushing.is_alive():
            log.warning("The collector did not take the last spans within %g s.", FLUSH_SECONDS)


def _provider() -> "TracerProvider | None":
    exporters = (_variable("OTEL_TRACES_EXPORTER") or "otlp").lower().replace(" ", "").split(",")
    is_off = _variable("OTEL_SDK_DISABLED").lower() == "true" or "otlp" not in exporters
    if is_off or not _otlp("ENDPOINT"):
        return None
    # These variables are often set for a whole machine, so a fault in them stops no run.
    try:
        _check_variables()
        return _otlp_provider()
    except ImportError:
        fault = how_to_install("an OTLP endpoint", "otel")
    except (ValueError, OSError, RuntimeError) as error:
        fault = str(error)
    log.warning("No spans are exported: %s", fault)
    return None


def _check_variables() -> None:
    if _otlp("PROTOCOL") not in ("", "http/protobuf"):
        raise UsageError(
            "Stretto sends OTLP over HTTP. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, "
            "and name the collector's HTTP port, which is usually 4318."
        )
    address = urlsplit(_otlp("ENDPOINT"))
    if address.scheme not in ("http", "https") or not address.hostname:
        # Not echoed, because an address may hold a password.
        raise UsageError("OTEL_EXPORTER_OTLP_ENDPOINT must look like http://localhost:4318.")


def _otlp_provider() -> "TracerProvider":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.name": "stretto"}).merge(OTELResourceDetector().detect())
    # Given outright, so that the exporter never falls back on its default address.
    url = _variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    exporter = OTLPSpanExporter(url or f"{_otlp('ENDPOINT').rstrip('/')}/v1/traces")
    room = None if _variable("OTEL_BSP_MAX_QUEUE_SIZE") else MAX_QUEUED_SPANS
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=room))
    return provider


def _otlp(setting: str) -> str:
    own, shared = f"OTEL_EXPORTER_OTLP_TRACES_{setting}", f"OTEL_EXPORTER_OTLP_{setting}"
    return _variable(own) or _variable(shared)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
