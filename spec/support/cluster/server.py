"""The gRPC server behind every port."""

import contextlib
import traceback
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import text_format

import backup
import ingest
import kv
import pd
from cluster import TOMBSTONE, Member
from faults import Call
from network import HOST, relays
from wire import pb, plain

BACKUP_PATH, PD_PATH, KV_PATH = "/backup.Backup/backup", "/pdpb.PD/", "/tikvpb.Tikv/"
IMPORT_PATH, ETCD_RANGE_PATH = "/import_sstpb.ImportSST/", "/etcdserverpb.KV/Range"

# TiKV's own settings.
OPTIONS = [("grpc.keepalive_time_ms", 10_000), ("grpc.keepalive_timeout_ms", 3_000),
           ("grpc.max_receive_message_length", -1)]


def takes_import(store, path):
    return store.peer_address and path == IMPORT_PATH + "Write"


@contextlib.contextmanager
def answering(path, context):
    if context.peer() not in relays:
        context.abort(grpc.StatusCode.UNAVAILABLE, "the connection is gone")
    node, connection = relays[context.peer()]
    try:
        if path.startswith((PD_PATH, ETCD_RANGE_PATH)) != isinstance(node, Member):
            raise LookupError("the call went to the wrong kind of server")
        if not isinstance(node, Member) and (node.engine and not takes_import(node, path) or node.state == TOMBSTONE):
            raise LookupError(f"store {node.id} holds no data")
        if node.cluster.compression and not isinstance(node, Member):
            context.set_compression(grpc.Compression[node.cluster.compression])
        yield Call(node, connection, context)
    except Exception:
        if context.code() is None:
            node.cluster.violation(f"{path}: {traceback.format_exc()}")
        raise


def answer(path, service, name, data, context):
    with answering(path, context) as call, call.cluster.changed:
        if name not in service.METHODS:
            raise LookupError("the stand-in has no such method")
        reply = getattr(pb, name + "Reply")()
        service.serve(call, name, getattr(pb, name + "Request").FromString(data), reply)
        return reply.SerializeToString()


def answer_write(path, stream, context):
    requests, reply = [pb.WriteRequest.FromString(data) for data in stream], pb.WriteReply()
    if not requests or not context.is_active():
        context.abort(grpc.StatusCode.CANCELLED, "the stream was cut")
    with answering(path, context) as call, call.cluster.changed:
        ingest.serve(call, "Write", requests, reply)
        return reply.SerializeToString()


def answer_etcd(path, data, context):
    request = pb.RangeRequest.FromString(data)
    with answering(path, context) as call, call.cluster.changed:
        call.meet("Range")
        return pb.RangeReply(kvs=[pb.EtcdPair(key=key, value=value) for key, value in sorted(call.cluster.etcd.items())
                                  if request.key <= key < request.range_end]).SerializeToString()


def answer_backup(path, data, context):
    with answering(path, context) as call:
        for reply in backup.serve(call, pb.BackupRequest.FromString(data)):
            yield reply.SerializeToString()


class Router(grpc.GenericRpcHandler):
    def service(self, details):
        path = details.method
        if path == BACKUP_PATH:
            return grpc.unary_stream_rpc_method_handler(lambda data, context: answer_backup(path, data, context))
        if path == PD_PATH + "Tso":
            return grpc.stream_stream_rpc_method_handler(
                lambda stream, context: (answer(path, pd, "Tso", data, context) for data in stream))
        if path == IMPORT_PATH + "Write":
            return grpc.stream_unary_rpc_method_handler(lambda stream, context: answer_write(path, stream, context))
        if path == ETCD_RANGE_PATH:
            return grpc.unary_unary_rpc_method_handler(lambda data, context: answer_etcd(path, data, context))
        service, prefix = (pd, PD_PATH) if path.startswith(PD_PATH) else (kv, KV_PATH)
        if path in (IMPORT_PATH + "MultiIngest", KV_PATH + "SplitRegion"):
            service, prefix = ingest, path[:path.rindex("/") + 1]
        return grpc.unary_unary_rpc_method_handler(
            lambda data, context: answer(path, service, path.removeprefix(prefix), data, context))


def start():
    """Gives the server, which must be kept, and its port."""
    server = grpc.server(ThreadPoolExecutor(256), handlers=[Router()], options=OPTIONS)
    port = server.add_insecure_port(f"{HOST}:0")
    server.start()
    return server, port


def send(address: str, method: str, request: str):
    path = BACKUP_PATH if method == "backup" else (PD_PATH if method in pd.METHODS else KV_PATH) + method
    name = "Backup" if method == "backup" else method
    data = text_format.Parse(request, getattr(pb, name + "Request")()).SerializeToString()
    with grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)]) as channel:
        try:
            return [plain(getattr(pb, name + "Reply").FromString(reply)) for reply in channel.unary_stream(path)(data)]
        except grpc.RpcError:
            return []
