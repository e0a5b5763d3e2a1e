"""Sends traces with the OpenTelemetry SDK: otel_client.py URL. Exits 1 unless every batch is acknowledged.

Twenty orders, a second apart. Each order's request lasts 1.5 s and so overlaps the next, and holds one query.
"""

import sys

import grpc
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

SECOND = 10**9
NINE = 1_767_603_600 * SECOND

finished = InMemorySpanExporter()
provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
provider.add_span_processor(SimpleSpanProcessor(finished))
tracer = provider.get_tracer("shop")

for order in range(20):
    start = NINE + order * SECOND
    route = {"http.request.method": "POST", "http.route": "/orders/{id}"}
    request = tracer.start_span("POST", kind=trace.SpanKind.SERVER, attributes=route, start_time=start)
    inside = trace.set_span_in_context(request)
    table = {"db.system.name": "postgresql", "db.operation.name": "UPDATE", "db.collection.name": "stock"}
    query = tracer.start_span("query", inside, trace.SpanKind.CLIENT, table, start_time=start)
    query.end(start + SECOND // 10)
    tracer.start_span("render", inside, start_time=start).end(start + SECOND)
    request.end(start + 3 * SECOND // 2)

spans = finished.get_finished_spans()
exporters = [
    OTLPSpanExporter(endpoint=f"{sys.argv[1]}/v1/traces", compression=Compression.Gzip),
    OTLPSpanExporter(endpoint=f"{sys.argv[1]}/v1/traces", compression=Compression.NoCompression),
    GrpcExporter(endpoint=sys.argv[1], compression=grpc.Compression.Gzip),
    GrpcExporter(endpoint=sys.argv[1], compression=grpc.Compression.NoCompression),
]
for place, exporter in enumerate(exporters):
    if exporter.export(spans[15 * place : 15 * (place + 1)]) != SpanExportResult.SUCCESS:
        sys.exit(1)
