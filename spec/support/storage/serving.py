"""What the proxy and the GCS stand-in share: a loopback HTTP server that a spec instructs line by line."""

import http.server
import json
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        raise NotImplementedError

    def take_request(self):
        size = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(size)
        if len(self.body) == size:
            self.serve()
        else:
            self.close_connection = True

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = take_request

    def reply(self, status, body=b"", headers=None):
        self.send_response_only(status)
        for name, value in {"Date": self.date_time_string(), "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


def run(port, handler, instruct):
    """Serves until the input ends. Each line of it is JSON for `instruct`, whose result is the answer."""
    threading.Thread(target=Server(("127.0.0.1", port), handler).serve_forever, daemon=True).start()
    for line in sys.stdin:
        print(json.dumps(instruct(json.loads(line))), flush=True)
