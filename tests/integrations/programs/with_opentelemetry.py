"""A span, its content as log records, and a metric, straight from OpenTelemetry's SDK."""

from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

tracers, loggers = TracerProvider(), LoggerProvider()
tracers.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
loggers.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
tracer, logger = tracers.get_tracer(__name__), loggers.get_logger(__name__)

with (
    tracer.start_as_current_span("invoke_agent writer", attributes={"gen_ai.operation.name": "invoke_agent"}),
    tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}),
):
    logger.emit(event_name="gen_ai.user.message", body={"content": "Rain?"})
    logger.emit(event_name="gen_ai.choice", body={"index": 0, "message": {"content": "Drizzle."}})

reader = InMemoryMetricReader()
meters = MeterProvider([reader])
meters.get_meter(__name__).create_counter("calls").add(1)
assert OTLPMetricExporter().export(reader.get_metrics_data()) == MetricExportResult.SUCCESS
