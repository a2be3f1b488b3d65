"""A web server on loopback that gives scripted replies."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: bytes
    status: int = 200
    length: int | None = None
    hold: threading.Event | None = None  # keep the connection open until this is set


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        queue = self.server.replies.get(self.path, [Reply(b"", 404)])
        reply = queue.pop(0) if len(queue) > 1 else queue[0]
        self.server.requests.append(self.path)
        self.send_response(reply.status)
        self.send_header("Content-Length", str(reply.length or len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)
        if reply.hold:
            reply.hold.wait(120)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving():
    """`replies` maps a path to its replies in turn; the last one repeats."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.replies, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
