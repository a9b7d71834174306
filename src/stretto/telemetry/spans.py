"""A span for the run and for each step, under the span that the run was started in."""

from typing import ClassVar, Self

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import StatusCode, TracerProvider

from stretto.core.journal import RunEnded, StepEnded, StepPaused, StepResumed
from stretto.telemetry import content, conventions
from stretto.telemetry.work import Work, reason_of

_WORK = context.create_key("stretto.work")


class Spans:
    provider: ClassVar[TracerProvider | None] = None
    """The command line's. A program's is OpenTelemetry's global one."""

    def __init__(self, provider: TracerProvider) -> None:
        self._tracer = provider.get_tracer("stretto")
        self._with_content = content.is_wanted()
        self._contexts: dict[Work, tuple[Context, Context]] = {}
        """What was current before each piece of work, and what is current inside it."""

    @classmethod
    def if_wanted(cls) -> list[Self]:
        provider = cls.provider or trace.get_tracer_provider()
        is_unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
        return [] if is_unset else [cls(provider)]

    def began(self, work: Work) -> None:
        before = outer = context.get_current()
        # What is current is the parent's span, or one that the parent's own code has opened.
        if work.parent in self._contexts and context.get_value(_WORK) is not work.parent:
            outer = self._contexts[work.parent][1]
        name, kind, attributes = conventions.opening(work)
        span = self._tracer.start_span(name, outer, kind, attributes, start_time=_ns(work.began))
        inside = context.set_value(_WORK, work, trace.set_span_in_context(span, outer))
        self._contexts[work] = before, inside
        # A step's start is written from its own task, so the spans of its code nest under it.
        context.attach(inside)
        if (ids := span.get_span_context()).is_valid:
            work.trace_id = trace.format_trace_id(ids.trace_id)
            work.span_id = trace.format_span_id(ids.span_id)

    def waited(self, work: Work, event: StepPaused | StepResumed) -> None:
        span = trace.get_current_span(self._contexts[work][1])
        why = {"stretto.waits_for": event.reason} if isinstance(event, StepPaused) else None
        span.add_event(f"stretto.{event.type}", why, _ns(event.at))

    def ended(self, work: Work, event: StepEnded | RunEnded) -> None:
        before, inside = self._contexts.pop(work)
        # Not `detach`, whose token is good only in the task that got it.
        if context.get_value(_WORK) is work:
            context.attach(before)
        span = trace.get_current_span(inside)
        try:
            if span.is_recording():
                self._describe(span, work, event)
        finally:
            span.end(_ns(max(event.at, work.began)))

    def _describe(self, span: trace.Span, work: Work, event: StepEnded | RunEnded) -> None:
        span.set_attributes(conventions.closing(work, event))
        if error := conventions.error_type(work, event):
            span.set_attribute("error.type", error)
            # An error's text may quote a prompt or a value.
            span.set_status(StatusCode.ERROR, reason_of(event) if self._with_content else None)
        if self._with_content:
            span.set_attributes(content.attributes(work, event.value))


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
