"""A store's import service, and its splits. What would crash or corrupt a real store is a violation."""

from collections import namedtuple

from grpc import StatusCode

from coding import V1, V1TTL, V2, comparable, within
from faults import Refusal
from kv import Misuse, check_leader

LONGEST_INLINE_VALUE = 255

File = namedtuple("File", "commit_ts pairs")


def file_name(store, meta, cf):
    return store, meta.uuid, meta.region_id, meta.region_epoch.conf_ver, meta.region_epoch.version, cf


def is_current(meta, region):
    return (meta.region_epoch.conf_ver, meta.region_epoch.version) == (region.conf_ver, region.version)


def read_stream(cluster, meta, requests):
    if any(request.HasField("meta") or not request.HasField("batch") for request in requests):
        raise Misuse("only the first message is a meta, and all others are batches")
    stamps = {request.batch.commit_ts for request in requests}
    if len(stamps) != 1 or not cluster.safe_point < min(stamps) <= cluster.clock.last:
        raise Misuse(f"the timestamps {stamps} are not one fresh one from PD")
    if not any(held < min(stamps) for held in cluster.live_holds().values()):
        raise Misuse("nothing holds GC")
    pairs = [(pair.key, pair.value) for request in requests for pair in request.batch.pairs]
    if any(one[0] >= other[0] for one, other in zip(pairs, pairs[1:])):
        raise Misuse("the keys do not ascend")
    for key, _ in pairs:
        if cluster.api == V2 and key[:1] not in (b"m", b"t", b"x"):
            raise Misuse(f"invalid key mode for {key.hex()}")
        if not meta.range.start_key <= comparable(key) <= meta.range.end_key:
            raise Misuse(f"{key.hex()} is outside the file's range, which is all that a store checks")
    return File(min(stamps), pairs)


def write(call, requests, reply):
    cluster, store, meta = call.cluster, call.node, requests[0].meta
    call.meet("Write", meta.range.start_key)
    if not cluster.encodes_borders or cluster.api == V1TTL:
        raise Misuse("transactions among raw pairs")
    if len(meta.uuid) != 16 or (store.id, meta.uuid) in cluster.used_uuids:
        raise Misuse("the uuid is not a new one, so a write that was cut off could replace this file")
    cluster.used_uuids.add((store.id, meta.uuid))
    region = cluster.regions.by_id.get(meta.region_id)
    if not region or store.id not in region.peers or not is_current(meta, region):
        call.context.abort(StatusCode.UNKNOWN, f'RequestTooOld("request region {meta.region_id} is stale")')
    if "error" in call.twists:
        call.context.abort(StatusCode.UNKNOWN, call.twists["error"].text)
    file = read_stream(cluster, meta, requests[1:])
    has_long_values = any(len(value) > LONGEST_INLINE_VALUE for _, value in file.pairs)
    for cf in [] if "lose_file" in call.twists else ["default"] * has_long_values + ["write"]:
        cluster.import_files[file_name(store.id, meta, cf)] = file
        reply.metas.append(meta)
        reply.metas[-1].cf_name = cf


def led_region(call, context):
    region = call.cluster.regions.by_id.get(context.region_id)
    if context.peer.store_id != call.node.id:
        raise Misuse(f"the context is for store {context.peer.store_id}")
    check_leader(call.node, region)
    if context.region_epoch.version != region.version:
        raise Refusal("epoch_not_match", current_regions=[region.describe()])
    return region


def check_ingestible(cluster, region, meta):
    if meta.api_version != cluster.api and (meta.api_version, cluster.api) != (V1, V1TTL):
        raise Misuse(f"api version {meta.api_version} does not match the store's")
    if meta.region_id != region.id or not is_current(meta, region):
        raise Refusal("epoch_not_match", current_regions=[region.describe()])
    if not all(within(key, region.start, region.end) for key in (meta.range.start_key, meta.range.end_key)):
        raise Misuse("a key is outside the region")
    copies = [cluster.import_files.get(file_name(store, meta, meta.cf_name)) for store in region.peers]
    if None in copies:
        raise Misuse("a peer lacks the file, and panics")
    if any(copy != copies[0] for copy in copies):
        raise Misuse("the peers have different files")


def multi_ingest(call, request, _):
    cluster, region = call.cluster, led_region(call, request.context)
    for meta in request.ssts:
        check_ingestible(cluster, region, meta)
    for meta in request.ssts:
        for store in region.peers:
            file = cluster.import_files.pop(file_name(store, meta, meta.cf_name))
        if meta.cf_name == "write" and "lose_write" not in call.twists:
            cluster.txn.commit(dict(file.pairs), file.commit_ts, file.commit_ts)
    if any(file_name(call.node.id, meta, cf) in cluster.import_files
           for meta in request.ssts for cf in ("default", "write")):
        raise Misuse("records and their long values must go in together")


def split_region(call, request, reply):
    cluster, region = call.cluster, led_region(call, request.context)
    borders = sorted(map(comparable, request.split_keys))
    if request.is_raw_kv or not borders:
        raise Misuse("a split needs keys, and raw ones would crash a later backup")
    if not all(within(border, region.start, region.end) and border != region.start for border in borders):
        raise Misuse("a split key is not inside the region")
    cluster.let_pd_trail(1)
    for border in borders:
        cluster.regions.split(border)
    reply.regions.extend(cluster.regions.holding(border).describe() for border in [region.start, *borders])
    cluster.unreported.update(made.id for made in reply.regions if made.id != region.id)


METHODS = {"Write": write, "MultiIngest": multi_ingest, "SplitRegion": split_region}


def serve(call, name, request, reply):
    try:
        if name != "Write":
            region = call.cluster.regions.by_id.get(request.context.region_id)
            call.meet(name, region.start if region else b"")
        METHODS[name](call, request, reply)
    except Refusal as refusal:
        reply.region_error.CopyFrom(refusal.error)
    except Misuse as misuse:
        call.context.abort(StatusCode.UNKNOWN, call.cluster.violation(f"{name}: {misuse}"))
    if "lose_reply" in call.twists:
        call.cut(None)
