"""usage: etcd_proxy.py PORT ETCD_ADDRESS [FAULT]

Passes calls on to a real etcd, and spoils one at a moment that no signal could hit. For each page it reports, on
standard error, how many keys etcd counted and how many it sent. It serves no metrics."""

import collections
import concurrent.futures
import sys
import time

import grpc

PORT, UPSTREAM, FAULT = (sys.argv + [None])[1:4]
channel = grpc.insecure_channel(UPSTREAM, [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)])
calls = collections.Counter()
END_OF_SECOND_TRANSACTION = b"/k/000256"
keys_to_spoil = {END_OF_SECOND_TRANSACTION}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(fields):
    return b"".join(varint(tag << 3) + varint(value) if isinstance(value, int)
                    else varint(tag << 3 | 2) + varint(len(value)) + value for tag, value in fields)


def decode(message):
    at, fields = 0, []

    def number():
        nonlocal at
        at += 1
        byte = message[at - 1]
        return byte if byte < 128 else byte & 127 | number() << 7

    while at < len(message):
        key, value = number(), number()
        if key & 7:
            value, at = message[at:at + value], at + value
        fields.append((key >> 3, value))
    return fields


def send(method, request):
    return channel.unary_unary("/etcdserverpb." + method)(request)


def page(request, context):
    fields = decode(send("KV/Range", request))
    print("page", dict(fields).get(4, 0), sum(tag == 2 for tag, _ in fields), file=sys.stderr, flush=True)
    if calls["KV/Range"] == 5:
        if FAULT == "lose-pair":
            del fields[2]
        elif FAULT == "swap-pairs":
            fields[1], fields[2] = fields[2], fields[1]
        elif FAULT == "end-early":
            fields = fields[:2] + [(4, 1)]
        elif FAULT == "garble":
            return encode(fields)[:-30]
        elif FAULT == "stall":
            time.sleep(600)
    return encode(fields)


def transaction(request, context):
    """Transactions arrive in any order, so the one to spoil is known by its last key."""
    if FAULT not in ("rival", "revoke", "lose-reply", "break-down"):
        return send("KV/Txn", request)
    last_put = dict(decode(dict(decode(dict(decode(request))[2]))[2]))
    if last_put[1] in keys_to_spoil:
        keys_to_spoil.clear()
        if FAULT == "rival":
            send("KV/Put", encode([(1, last_put[1]), (2, b"rival")]))
        elif FAULT == "revoke":
            send("Lease/LeaseRevoke", encode([(1, last_put[3])]))
        elif FAULT == "lose-reply":
            send("KV/Txn", request)
            context.abort(grpc.StatusCode.UNAVAILABLE, "etcdserver: request timed out")
    if last_put[1] > END_OF_SECOND_TRANSACTION and FAULT == "break-down":
        context.abort(grpc.StatusCode.UNAVAILABLE, "etcdserver: server stopped")
    return send("KV/Txn", request)


def snapshot(request, context):
    calls["Maintenance/Snapshot"] += 1
    for number, reply in enumerate(channel.unary_stream("/etcdserverpb.Maintenance/Snapshot")(request)):
        if number == 3:
            if FAULT == "cut-snapshot":
                return
            if FAULT == "flip-snapshot":
                reply = reply[:-1] + bytes([reply[-1] ^ 1])
            if FAULT == "break-snapshot" and calls["Maintenance/Snapshot"] == 1:
                context.abort(grpc.StatusCode.UNAVAILABLE, "etcdserver: server stopped")
        yield reply


def status(request, context):
    """The two ways in which etcd 3.6 may answer."""
    if FAULT == "status-needs-root":
        context.abort(grpc.StatusCode.PERMISSION_DENIED, "etcdserver: permission denied")
    return send("Maintenance/Status", request) + (encode([(12, 8 << 20)]) if FAULT == "status-tells-quota" else b"")


class Relay(grpc.GenericRpcHandler):
    def service(self, details):
        method = details.method.partition(".")[2]
        if method == "Maintenance/Snapshot":
            return grpc.unary_stream_rpc_method_handler(snapshot)

        def relay(request, context):
            calls[method] += 1
            handler = {"KV/Range": page, "KV/Txn": transaction, "Maintenance/Status": status}.get(method)
            try:
                return handler(request, context) if handler else send(method, request)
            except grpc.RpcError as refusal:
                context.abort(refusal.code(), refusal.details())

        return grpc.unary_unary_rpc_method_handler(relay)


server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [Relay()])
server.add_insecure_port("127.0.0.1:" + PORT)
server.start()
server.wait_for_termination()
