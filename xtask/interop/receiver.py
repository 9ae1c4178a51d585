"""An OTLP receiver on the official types: `receiver.py PORT FILE` adds a line for each span."""

import json
import sys
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def strings(attributes: Iterable[KeyValue]) -> dict[str, str]:
    return {attribute.key: attribute.value.string_value for attribute in attributes}


def describe(span: Span, resource: dict[str, str]) -> dict[str, object]:
    return {
        "name": span.name,
        "kind": Span.SpanKind.Name(span.kind),
        "status": Status.StatusCode.Name(span.status.code),
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        "start": span.start_time_unix_nano,
        "attributes": resource | strings(span.attributes),
    }


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        if (self.path, self.headers["content-type"]) != ("/v1/traces", "application/x-protobuf"):
            self.send_error(400)
            return
        body = self.rfile.read(int(self.headers["content-length"]))
        with open(sys.argv[2], "a", encoding="utf-8") as file:
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                resource = strings(batch.resource.attributes)
                for scope in batch.scope_spans:
                    for span in scope.spans:
                        print(json.dumps(describe(span, resource)), file=file)
        self.send_response(200)
        self.send_header("content-type", "application/x-protobuf")
        self.send_header("content-length", "0")
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
