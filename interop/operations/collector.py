"""An OpenTelemetry collector on loopback, which keeps the spans that it is sent."""

import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)

from harness import HOST
from operations_support import eventually


def plain(attributes):
    return {
        it.key: getattr(it.value, it.value.WhichOneof("value")) for it in attributes
    }


@dataclass
class Span:
    """`span[key]` is an attribute, and `span.name` and the like are OTLP's fields."""

    fields: object
    resource: dict

    def __getattr__(self, name):
        return getattr(self.fields, name)

    def __getitem__(self, key):
        return plain(self.fields.attributes).get(key)

    @property
    def ending(self):
        """Its name, its outcome and its error, if it has one."""
        assert (self.status.code == self.status.STATUS_CODE_ERROR) == bool(
            self["error.type"]
        )
        return self.name, self["amqp10.outcome"], self["error.type"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        collector = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        collector.requests.append((self.path, self.headers, body))
        collector.answering.wait()
        status = collector.status
        if status == 200:
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                resource = plain(group.resource.attributes)
                for scope in group.scope_spans:
                    collector.spans += [Span(it, resource) for it in scope.spans]
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Collector(ThreadingHTTPServer):
    """It speaks TLS if it is given a folder of certificates."""

    def __init__(self, certificates=None):
        super().__init__((HOST, 0), Handler)
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(
                certificates / "node.pem", certificates / "node.key"
            )
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificates else 'http'}://{HOST}:{self.server_port}"
        self.requests, self.spans, self.status = [], [], 200
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A node that has been killed is no error."""

    def wait_for(self, count):
        """Its spans, by their start, once there are this many."""
        eventually(lambda: len(self.spans) >= count, f"{count} spans")
        return sorted(self.spans, key=lambda span: span.start_time_unix_nano)
