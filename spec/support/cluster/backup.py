"""A store's Backup method: a stream of replies for the regions that it leads."""

import contextlib
import hashlib
import subprocess
from pathlib import Path

from grpc import StatusCode

from cluster import CLUSTER_ID
from coding import V2, earlier_end
from data import FAMILIES
from export import Export
from faults import Refusal
from kv import Misuse, blocking_locks, check_leader, key_mode
from network import HOST
from regions import overlapping
from tables import CODECS
from wire import pb, plain

KEY_LENGTHS = {1: 0, 2: 16, 3: 24, 4: 32}


def failure(**error):
    return pb.BackupReply(error=pb.BackupError(**error))


def ranges_of(cluster, request):
    ranges = [request] if cluster.old or not request.sub_ranges else request.sub_ranges
    return [(each.start_key, each.end_key) for each in ranges]


def stops_at_foreign_range(release):
    """Whether a store gives up at the first sub-range in which it leads no region."""
    faulty = [((6, 5, 0), (6, 5, 10)), ((6, 6, 0), (7, 1, 5)), ((7, 2, 0), (7, 5, 2)), ((7, 6, 0), (8, 1, 0))]
    return any(first <= release <= last for first, last in faulty)


def check(cluster, request):
    for each in request, *request.sub_ranges:
        if each.end_key and each.start_key >= each.end_key:
            raise Misuse(f"the range {each.start_key.hex()} to {each.end_key.hex()} panics a store")
        if each.start_key < request.start_key or earlier_end(each.end_key, request.end_key) != each.end_key:
            raise Misuse("a sub-range is outside the request's range, which is all that old stores read")
    if not request.is_raw_kv and not cluster.encodes_borders and len(cluster.regions.all) > 1:
        raise Misuse("a transactional backup panics a store whose region borders are raw")
    if request.cluster_id != CLUSTER_ID:
        raise Misuse(f"the cluster id is {request.cluster_id}")
    if len(request.storage_backend.ListFields()) != 1:
        raise Misuse("there must be one storage backend")
    cipher = request.cipher_info
    if request.HasField("cipher_info") and KEY_LENGTHS.get(cipher.cipher_type) != len(cipher.cipher_key):
        raise Misuse(f"cipher {cipher.cipher_type} with a key of {len(cipher.cipher_key)} bytes")
    if request.compression_type not in CODECS:
        raise Misuse(f"compression type {request.compression_type}")
    if request.is_raw_kv:
        if request.start_version or request.end_version:
            raise Misuse("a raw backup has no versions")
    elif not request.start_version < request.end_version <= cluster.clock.next():
        raise Misuse(f"the versions are {request.start_version} to {request.end_version}")
    else:
        # From 1 a client asks for every key with whatever deletes are left, which no safe point could protect.
        needed = request.start_version if request.start_version > 1 else request.end_version
        if not cluster.holds_lapsed and not any(held <= needed for held in cluster.live_holds().values()):
            raise Misuse("no service safe point keeps GC from the versions that it reads")


def api_fits(cluster, request):
    if not request.is_raw_kv:
        return True
    if cluster.api == V2 and key_mode(request.start_key, request.end_key) != "raw":
        return False
    return request.dst_api_version in (cluster.api, V2)


def upload(s3, name, content):
    """Uses nothing but what the store was sent."""
    url = f"{s3.endpoint}/{s3.bucket}/{s3.prefix}/{name}"
    subprocess.run(["curl", "--silent", "--fail", "--noproxy", "*", "--request", "PUT", "--data-binary", "@-",
                    "--aws-sigv4", f"aws:amz:{s3.region}:s3", "--user", f"{s3.access_key}:{s3.secret_access_key}",
                    "--header", f"x-amz-content-sha256: {hashlib.sha256(content).hexdigest()}", url],
                   input=content, capture_output=True, check=True)


def saver(call, backend):
    """Writes to local storage, and to an S3 service on this machine. Other backends get nothing."""
    def save(name, content):
        if "lose_file" in call.twists:
            return
        content = content[:-1] if "shorten_file" in call.twists else content
        if backend.HasField("local"):
            path = Path(backend.local.path, name)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        elif backend.s3.endpoint.startswith(f"http://{HOST}:"):
            upload(backend.s3, name, content)
    return save


def failure_to_save(text, start, end):
    """Unlike a failed scan, this names its range, which must not be taken as done."""
    return pb.BackupReply(error=pb.BackupError(msg=text), start_key=start, end_key=end)


def twisted(twists, pieces):
    for piece in pieces:
        if "reversed_range" in twists:
            piece.start_key, piece.end_key = piece.end_key, piece.start_key
        for file in piece.files if "stray_name" in twists else []:
            file.name = "../" + file.name
    return pieces * (2 if "repeat" in twists else 1)


def back_up_region(call, request, region, start, end):
    cluster = call.cluster
    call.meet("piece", region.start)
    if "skip" in call.twists or "finish" in call.twists:
        return []
    if "error" in call.twists:
        return [failure_to_save(call.twists["error"].text, start, end)]
    if "wrong_cluster" in call.twists:
        return [failure(msg="cluster id mismatch", cluster_id_error={"current": 1, "request": CLUSTER_ID})]
    current = cluster.regions.by_id.get(region.id)
    check_leader(call.node, current)
    if current.version != region.version:
        raise Refusal("epoch_not_match", current_regions=[current.describe()])
    if locks := blocking_locks(cluster, request.context, request.end_version, start, end):
        return [failure(msg="KeyIsLocked", kv_error={"locked": locks[0].describe()})]
    export = Export(cluster, request, call.node.id, saver(call, request.storage_backend))
    try:
        return twisted(call.twists, export.pieces(region, start, end))
    except FileNotFoundError:
        return [failure_to_save("Io(Os { code: 2, kind: NotFound })", start, end)]


def replies_for_range(call, request, start, end):
    cluster = call.cluster
    while call.context.is_active() and call.node.alive and "finish" not in call.twists:
        with cluster.changed:
            regions = overlapping(cluster.regions.all, cluster.border(start), cluster.border(end))
            region = next((region for region in regions if region.leader == call.node.id), None)
            if not region:
                return
            region_start, region_end = cluster.bounds(region)
            stop = earlier_end(end, region_end)
            try:
                replies = back_up_region(call, request, region, max(start, region_start), stop)
            except Refusal as refusal:
                replies = [failure(msg=refusal.error.message, region_error=refusal.error)]
        yield from replies
        if stop == end:
            return
        start = stop


@contextlib.contextmanager
def counted_stream(cluster, store):
    with cluster.changed:
        cluster.streams[store] += 1
        cluster.most_streams = max(cluster.most_streams, cluster.streams[store])
    try:
        yield
    finally:
        with cluster.changed:
            cluster.streams[store] -= 1


def serve(call, request):
    cluster = call.cluster
    with cluster.changed:
        cluster.requests.append(plain(request) | {"store": call.node.id})
        try:
            check(cluster, request)
        except Misuse as misuse:
            call.context.abort(StatusCode.INVALID_ARGUMENT, cluster.violation(f"backup: {misuse}"))
        if request.cf not in ("", *FAMILIES):
            call.context.abort(StatusCode.UNKNOWN, f"invalid cf name {request.cf}")
        call.meet("backup", cluster.border(request.start_key))
    if not api_fits(cluster, request):
        yield failure(msg=f"invalid backup version, cur: {cluster.api}, dst: {request.dst_api_version}")
        return
    with counted_stream(cluster, call.node.id):
        for start, end in ranges_of(cluster, request):
            replies = 0
            for reply in replies_for_range(call, request, start, end):
                replies += 1
                yield reply
            if not replies and stops_at_foreign_range(cluster.release):
                return
