"""OpenTelemetry's own SDK and exporter. tests/agents has the instrumentations."""

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import set_span_in_context
from test_collect import Collector


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_sdks_spans_make_a_task_and_a_call(tokenpace, monkeypatch, compression):
    collector = Collector(tokenpace)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(compression=compression)))
    tracer = provider.get_tracer("app")
    root = tracer.start_span("answer")
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small",
        "gen_ai.usage.input_tokens": 12,
        "gen_ai.input.messages": "quokkas",
    }
    call = tracer.start_span("chat", set_span_in_context(root), attributes=attributes)
    call.end(call.start_time + 700_000_000)
    root.end(root.start_time + 60_000_000_000)
    provider.shutdown()
    collector.interrupt()

    found = {(r["target"], r["total_ms"], r["input_tokens"]) for r in tokenpace.records()}
    assert found == {("answer", 60_000, None), ("small", 700, 12)}
    assert not any(b"quokkas" in path.read_bytes() for path in tokenpace.folder.glob("runs.db*"))
