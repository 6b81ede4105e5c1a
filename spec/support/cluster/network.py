"""The ports of the cluster. Those for gRPC relay to one server, so that each can really drop its connections."""

import contextlib
import re
import select
import socket
import ssl
import threading

HOST = "127.0.0.1"
CHUNK = 1 << 18

relays = {}  # By the address that the gRPC server sees.


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def shut(connection):
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def receive(connection):
    data = connection.recv(CHUNK)
    if not data:
        raise ConnectionResetError
    return data


class Port:
    """Serves gRPC for `node`, or plain HTTP if it has `pages`, which maps paths to bodies."""

    def __init__(self, node, grpc_port, tls, pages=None):
        self.node, self.grpc_port, self.tls, self.pages = node, grpc_port, tls, pages
        self.connections = set()
        self.listener = None
        # Stays bound while the port is closed, so that connections are refused and no other program gets the number.
        self.reservation = self.bind(0)
        self.number = self.reservation.getsockname()[1]
        self.address = f"{HOST}:{self.number}"
        self.open()

    @staticmethod
    def bind(number):
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind((HOST, number))
        return bound

    def open(self):
        self.listener = self.bind(self.number)
        self.listener.listen(256)
        in_background(self.accept, self.listener)

    def close(self):
        for connection in [self.listener, *self.connections.copy()]:
            shut(connection)

    def accept(self, listener):
        with listener, contextlib.suppress(OSError):
            while True:
                in_background(self.serve, listener.accept()[0])

    def serve(self, connection):
        self.connections.add(connection)
        with connection, contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.secure(connection) as client:
                (self.serve_pages if self.pages else self.relay)(client)
        self.connections.discard(connection)

    def secure(self, connection):
        try:
            return self.tls.wrap_socket(connection.dup(), server_side=True) if self.tls else connection
        except ssl.SSLError:
            # Closing with unread data would reset the connection before the client reads the alert.
            connection.shutdown(socket.SHUT_WR)
            while True:
                receive(connection)

    def serve_pages(self, client):
        while True:
            request = b""
            while b"\r\n\r\n" not in request:
                request += receive(client)
            body = self.pages.get(request.split()[1].decode(), b"")
            status = b"200 OK" if body else b"404 Not Found"
            client.sendall(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))

    def serve_api(self, client, request):
        while b"\r\n\r\n" not in request:
            request += receive(client)
        head, body = request.split(b"\r\n\r\n", 1)
        length = re.search(rb"(?i)content-length: *(\d+)", head)
        while length and len(body) < int(length[1]):
            body += receive(client)
        status = self.node.answer_http(*head.decode().split()[:2], body)
        client.sendall(b"HTTP/1.1 %d Done\r\nConnection: close\r\nContent-Length: 0\r\n\r\n" % status)

    def relay(self, client):
        opening = receive(client) if hasattr(self.node, "answer_http") else b""
        if opening.startswith((b"POST /pd/", b"DELETE /pd/")):
            return self.serve_api(client, opening)
        with socket.create_connection((HOST, self.grpc_port)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer = "ipv4:%s:%d" % server.getsockname()
            relays[peer] = self.node, client
            waiting = select.poll()
            for end in client, server:
                waiting.register(end, select.POLLIN)
            try:
                server.sendall(opening)
                while True:
                    for descriptor, _ in waiting.poll():
                        source, sink = (client, server) if descriptor == client.fileno() else (server, client)
                        sink.sendall(receive(source))
            finally:
                del relays[peer]
