"""A small client of a real PD and its stores, which shares no code with brlua. It retries through any election."""

import http.client
import json
import ssl
import time
from pathlib import Path

import grpc

import wire
from coding import LOGICAL_BITS, V1, V2, comparable, earlier_end, from_comparable, within

PATIENCE, CALL_TIMEOUT, PAUSE = 60, 15, 0.1
BATCH_KEYS = 256

# The messages that only a writer needs, in the notation of wire.py.
pb = wire.build(wire.COMMON | wire.PD | wire.KV | wire.IMPORT | {
    "Located": "1 region Region, 2 leader Peer, 4 pending_peers Peer[]",
    "KeyError": "1 locked LockInfo, 2 retryable string, 3 abort string, 4 conflict Empty, 7 commit_ts_expired Empty",
    "Mutation": "1 op i32, 2 key bytes, 3 value bytes",
    "KvPrewriteRequest": "1 context Context, 2 mutations Mutation[], 3 primary_lock bytes, 4 start_version u64,"
                         "5 lock_ttl u64, 10 min_commit_ts u64, 11 use_async_commit bool, 12 secondaries bytes[]",
    "KvPrewriteReply": "1 region_error RegionError, 2 errors KeyError[], 3 min_commit_ts u64",
    "KvPessimisticLockRequest": "1 context Context, 2 mutations Mutation[], 3 primary_lock bytes,"
                                "4 start_version u64, 5 lock_ttl u64, 6 for_update_ts u64",
    "KvPessimisticLockReply": "1 region_error RegionError, 2 errors KeyError[]",
    "KvCommitRequest": "1 context Context, 2 start_version u64, 3 keys bytes[], 4 commit_version u64",
    "KvCommitReply": "1 region_error RegionError, 2 error KeyError",
    "KvBatchRollbackRequest": "1 context Context, 2 start_version u64, 3 keys bytes[]",
    "KvBatchRollbackReply": "1 region_error RegionError, 2 error KeyError",
    "KvDeleteRangeRequest": "1 context Context, 2 start_key bytes, 3 end_key bytes",
    "KvDeleteRangeReply": "1 region_error RegionError, 2 error string",
    "RawDeleteRangeRequest": "1 context Context, 2 start_key bytes, 3 end_key bytes",
    "RawDeleteRangeReply": "1 region_error RegionError, 2 error string",
})

CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1),
                   ("grpc.initial_reconnect_backoff_ms", 200), ("grpc.max_reconnect_backoff_ms", 500)]


class NotYet(Exception):
    """The cluster is starting or changing, so the same step may work in a moment."""


class Refused(Exception):
    """A store's answer about the keys themselves, which is the first argument."""


TRANSIENT = NotYet, grpc.RpcError, OSError, http.client.HTTPException
MISTAKES = grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNIMPLEMENTED


def patiently(step):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return step()
        except TRANSIENT as error:
            if time.monotonic() > deadline or isinstance(error, grpc.RpcError) and error.code() in MISTAKES:
                raise
        time.sleep(PAUSE)


class Client:
    """Keys are logical. Methods that start with `try_` make one attempt."""

    def __init__(self, members, api, is_raw, certificates):
        self.members, self.api, self.is_raw = members, api, is_raw
        self.encodes_borders = not is_raw or api == V2
        self.tls = certificates and [Path(certificates, name) for name in ("ca.pem", "client.key", "client.pem")]
        self.channels, self.store_addresses, self.known_leader = {}, {}, None

    def close(self):
        for channel in self.channels.values():
            channel.close()

    def channel(self, address):
        if address not in self.channels and self.tls:
            credentials = grpc.ssl_channel_credentials(*(path.read_bytes() for path in self.tls))
            self.channels[address] = grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)
        elif address not in self.channels:
            self.channels[address] = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        return self.channels[address]

    def try_call(self, address, service, method, **fields):
        path, channel = f"/{service}/{method}", self.channel(address)
        data = getattr(pb, method + "Request")(**fields).SerializeToString()
        if method == "Tso":
            reply, = channel.stream_stream(path)(iter([data]), timeout=CALL_TIMEOUT)
        else:
            reply = channel.unary_unary(path)(data, timeout=CALL_TIMEOUT)
        return getattr(pb, method + "Reply").FromString(reply)

    def try_leader(self):
        """The address of PD's leader, and the cluster's id."""
        for address in self.members:
            try:
                reply = self.try_call(address, "pdpb.PD", "GetMembers")
            except grpc.RpcError:
                continue
            if reply.leader.client_urls:
                return reply.leader.client_urls[0].split("://")[1], reply.header.cluster_id
        raise NotYet("PD has no leader")

    def try_pd(self, method, **fields):
        leader, self.known_leader = self.known_leader or self.try_leader(), None
        reply = self.try_call(leader[0], "pdpb.PD", method, header=pb.Header(cluster_id=leader[1]), **fields)
        if reply.header.error.type:
            raise NotYet(reply.header.error.message)
        self.known_leader = leader
        return reply

    def try_http(self, path, posted=None):
        address = self.try_leader()[0]
        if self.tls:
            context = ssl.create_default_context(cafile=self.tls[0])
            context.load_cert_chain(self.tls[2], self.tls[1])
            connection = http.client.HTTPSConnection(address, timeout=CALL_TIMEOUT, context=context)
        else:
            connection = http.client.HTTPConnection(address, timeout=CALL_TIMEOUT)
        connection.request("POST" if posted else "GET", "/pd/api/v1/" + path, posted and json.dumps(posted))
        with connection.getresponse() as reply:
            if reply.status != 200:
                raise NotYet(f"{path}: {reply.status} {reply.read()}")
            return json.load(reply)

    def now(self):
        stamp = patiently(lambda: self.try_pd("Tso", count=1)).timestamp
        return (stamp.physical << LOGICAL_BITS) + stamp.logical

    def try_locate(self, key):
        """The key's region and leader, and the region's logical bounds."""
        found = self.try_pd("GetRegion", region_key=comparable(key) if key and self.encodes_borders else key)
        if not found.leader.store_id:
            raise NotYet(f"the region of {key} has no leader")
        borders = found.region.start_key, found.region.end_key
        return found, [from_comparable(border) if border and self.encodes_borders else border for border in borders]

    def try_store(self, found, key, method, /, **fields):
        store = found.leader.store_id
        if store not in self.store_addresses:
            self.store_addresses[store] = self.try_pd("GetStore", store_id=store).store.address
        context = pb.Context(region_id=found.region.id, region_epoch=found.region.region_epoch, peer=found.leader,
                             api_version=V2 if self.api == V2 and key[:1] in (b"r", b"x") else V1)
        reply = self.try_call(self.store_addresses[store], "tikvpb.Tikv", method, context=context, **fields)
        if reply.HasField("region_error"):
            raise NotYet(f"{method}: {reply.region_error}")
        for field, value in reply.ListFields():
            if field.name in ("error", "errors"):
                raise Refused(value if field.name == "error" else value[0])
        return reply

    def send_keys(self, method, keys, fields_of):
        """Sends the keys in batches, each to its own region, and gives the replies."""
        def send_first():
            found, bounds = self.try_locate(left[0])
            batch = [key for key in left[:BATCH_KEYS] if within(key, *bounds)]
            replies.append(self.try_store(found, batch[0], method, **fields_of(batch)))
            del left[:len(batch)]

        left, replies = sorted(keys), []
        while left:
            patiently(send_first)
        return replies

    def send_range(self, method, start, end, resume=lambda reply: None, **fields):
        """Sends each region its part of the range. `resume` takes a reply, and gives a key if the part goes on."""
        def send_part():
            found, (_, region_end) = self.try_locate(start)
            stop = earlier_end(end, region_end)
            return self.try_store(found, start, method, start_key=start, end_key=stop, **fields), stop

        while True:
            reply, stop = patiently(send_part)
            start = resume(reply) or stop
            if not start or start == end:
                return

    def split(self, key):
        def attempt():
            found, (start, _) = self.try_locate(key)
            if start != key:
                self.try_store(found, key, "SplitRegion", split_keys=[key], is_raw_kv=self.is_raw)
                raise NotYet("PD has not heard of the split")

        patiently(attempt)
