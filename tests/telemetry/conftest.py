import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@pytest.fixture
def provider(monkeypatch):
    provider = TracerProvider(shutdown_on_exit=False)
    # `set_tracer_provider` works once in a process, and would trace every later test.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return provider


@pytest.fixture
def spans(provider):
    """Gives the spans that have ended since it was last called."""
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def take():
        ended = exporter.get_finished_spans()
        exporter.clear()
        return ended

    return take


@pytest.fixture
def records(caplog):
    caplog.set_level(logging.INFO, "stretto.events")
    return lambda: [r.stretto for r in caplog.records if r.name == "stretto.events"]
