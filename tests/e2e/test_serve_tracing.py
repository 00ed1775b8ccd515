"""OpenTelemetry's environment variables, with what is sent read by OpenTelemetry's own parser."""

import ssl

import pytest
from gateways import Upstream, closing
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from servers import serving

from scripts.harness import self_signed

OTLP = "OTEL_EXPORTER_OTLP"


@pytest.fixture
def export(serve, upstream):
    """Makes one call, and returns the collector. ADDRESS stands for the collector's."""

    def run(words, env):
        collector = upstream(closing(200, {}))
        url = f"http://{collector.address}"
        env = {name: value.replace("ADDRESS", url) for name, value in env.items()}
        collector.gateway = serve(f"{upstream().address} {words.replace('ADDRESS', url)}", env=env)
        collector.gateway.chat()
        collector.records = collector.gateway.stop()
        return collector

    return run


def resource_of(collector):
    (spans,) = Parse(collector.seen[0][1], ExportTraceServiceRequest()).resource_spans
    assert [span.name for span in spans.scope_spans[0].spans] == ["chat m"]
    return {each.key: each.value.string_value for each in spans.resource.attributes}


@pytest.mark.parametrize(
    ("words", "env", "path"),
    [
        ("--otlp ADDRESS", {}, "/v1/traces"),
        ("--otlp ADDRESS/v1/traces", {f"{OTLP}_TRACES_ENDPOINT": "ADDRESS/other"}, "/v1/traces"),
        ("", {f"{OTLP}_ENDPOINT": "ADDRESS/a/", f"{OTLP}_TRACES_ENDPOINT": ""}, "/a/v1/traces"),
        ("", {f"{OTLP}_ENDPOINT": "ADDRESS/a", f"{OTLP}_TRACES_ENDPOINT": "ADDRESS/b/"}, "/b/"),
        ("", {f"{OTLP}_TRACES_ENDPOINT": "ADDRESS", "OTEL_SDK_DISABLED": "false"}, "/"),
        ("--otlp ADDRESS", {f"{OTLP}_HEADERS": "", "OTEL_SERVICE_NAME": ""}, "/v1/traces"),
    ],
)
def test_where_spans_go(export, words, env, path):
    collector = export(words, env)
    assert collector.seen[0][0].split()[1] == path
    assert collector.header("content-type") == "application/json"
    assert resource_of(collector) == {"service.name": "tokenpace"}


@pytest.mark.parametrize("env", [{"OTEL_SDK_DISABLED": "TRUE"}, {"OTEL_TRACES_EXPORTER": "none"}])
def test_tracing_can_be_switched_off(export, env):
    assert export("--otlp ADDRESS", env).seen == []


def test_headers_and_attributes_are_percent_decoded_and_a_plus_stays(export):
    env = {
        f"{OTLP}_HEADERS": "x-general=1",
        f"{OTLP}_TRACES_HEADERS": "Authorization=Basic%20a+b/c==, x-list = a%2Cb&c#d ,",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=theirs,service.version=1.2+3,team=caf%C3%A9",
    }
    collector = export("--otlp ADDRESS", env)
    sent = [collector.header(name) for name in ("authorization", "x-list", "x-general")]
    assert sent == ["Basic a+b/c==", "a,b&c#d", None]
    attributes = {"service.name": "theirs", "service.version": "1.2+3", "team": "café"}
    assert resource_of(collector) == attributes
    named = export("--otlp ADDRESS", env | {"OTEL_SERVICE_NAME": "mine"})
    assert resource_of(named) == attributes | {"service.name": "mine"}


def test_a_malformed_variable_is_named_and_ignored(export):
    env = {
        f"{OTLP}_HEADERS": "x-a=hunter2%0D%0Ax-b: 1",
        f"{OTLP}_TIMEOUT": "soon",
        "OTEL_RESOURCE_ATTRIBUTES": "a=1,hunter2",
    }
    collector = export("--otlp ADDRESS", env)
    assert (resource_of(collector), collector.header("x-b")) == (
        {"service.name": "tokenpace"},
        None,
    )
    warnings = str(collector.gateway.logged("otel_setting_ignored"))
    assert all(name in warnings for name in env)
    assert "hunter2" not in warnings


def test_credentials_in_the_flag_are_sent_and_not_stored(export):
    collector = export("--otlp ADDRESS?token=hunter2", {})
    assert collector.seen[0][0].split()[1] == "/v1/traces?token=hunter2"
    assert "hunter2" not in str(collector.records)


def test_a_collectors_own_certificate_can_be_trusted(serve, upstream, tmp_path):
    certificate, key = self_signed(tmp_path, "IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    collector = Upstream(closing(200, {}))
    with serving(collector.handle, context) as address:
        env = {f"{OTLP}_ENDPOINT": f"https://{address}", f"{OTLP}_CERTIFICATE": str(certificate)}
        gateway = serve(upstream().address, env=env)
        gateway.chat()
        gateway.stop()
    assert resource_of(collector) == {"service.name": "tokenpace"}
