"""PD's methods. Each fills in its reply."""

import itertools
import time

from grpc import StatusCode

from cluster import CLUSTER_ID, GC_WORKER, TOMBSTONE, Hold
from coding import LOGICAL_BITS, from_comparable
from regions import REPLICAS, index_of, overlapping
from wire import pb

UNKNOWN, NOT_BOOTSTRAPPED, REGION_NOT_FOUND = 1, 2, 6
RUNNING = 4


def serve(call, name, request, reply):
    cluster = call.cluster
    call.meet(name)
    if name != "GetMembers":
        if call.node is not cluster.pd_leader:
            call.context.abort(StatusCode.UNKNOWN if name == "Tso" else StatusCode.UNAVAILABLE, "not leader")
        if request.header.cluster_id != CLUSTER_ID:
            call.context.abort(StatusCode.FAILED_PRECONDITION, cluster.violation(f"mismatch cluster id in {name}"))
    reply.header.cluster_id = CLUSTER_ID
    if "not_bootstrapped" in call.twists:
        reply.header.error.MergeFrom(pb.PdError(type=NOT_BOOTSTRAPPED, message="cluster is not bootstrapped"))
    else:
        METHODS[name](call, request, reply)


def get_members(call, _, reply):
    scheme = "https" if call.cluster.tls else "http"
    for member in call.cluster.members:
        described = reply.members.add(name=f"pd-{member.id}", member_id=member.id,
                                      client_urls=[f"{scheme}://{member.address}"])
        if member is call.cluster.pd_leader and "no_leader" not in call.twists:
            reply.leader.CopyFrom(described)


def tso(call, request, reply):
    if request.count != 1:
        call.context.abort(StatusCode.UNKNOWN, call.cluster.violation(f"Tso with a count of {request.count}"))
    reply.count = 1
    reply.timestamp.physical, reply.timestamp.logical = divmod(call.cluster.clock.next(), 1 << LOGICAL_BITS)


def describe(store):
    labels = [pb.Label(key="zone", value="a")] + ([pb.Label(key="engine", value=store.engine)] if store.engine else [])
    return pb.Store(id=store.id, address=store.address, state=store.state, labels=labels, version=store.cluster.version,
                    peer_address=store.peer_address, status_address=store.status_address, last_heartbeat=time.time_ns())


def get_all_stores(call, request, reply):
    reply.stores.extend(describe(store) for store in call.cluster.stores.values()
                        if store.state != TOMBSTONE or not request.exclude_tombstone_stores)


def get_store(call, request, reply):
    if request.store_id in call.cluster.stores:
        reply.store.CopyFrom(describe(call.cluster.stores[request.store_id]))
    else:
        reply.header.error.MergeFrom(pb.PdError(type=UNKNOWN, message=f"invalid store ID {request.store_id}"))


def check_region_form(cluster, *keys):
    for key in filter(None, keys if cluster.encodes_borders else []):
        try:
            from_comparable(key)
        except ValueError as error:
            cluster.violation(f"PD was sent a key that is not in region form: {error}")


def locate(call, region, located):
    call.cluster.unreported.discard(region.id)
    located.region.CopyFrom(region.describe())
    located.leader.CopyFrom(region.peer(0 if "no_leader" in call.twists else region.leader))


def get_region(call, request, reply):
    check_region_form(call.cluster, request.region_key)
    regions = call.cluster.regions_known_to_pd()
    if "hole" not in call.twists:
        locate(call, regions[index_of(regions, request.region_key)], reply)


def scan_regions(call, request, reply):
    check_region_form(call.cluster, request.start_key, request.end_key)
    regions = overlapping(call.cluster.regions_known_to_pd(), request.start_key, request.end_key)
    regions = list(itertools.islice(regions, request.limit if request.limit > 0 else None))
    if "hole" in call.twists and regions:
        del regions[call.cluster.random.randrange(len(regions))]
    for region in regions:
        located = pb.Located()
        locate(call, region, located)
        reply.region_metas.append(located.region)
        reply.leaders.append(located.leader)
        if not call.cluster.old:
            reply.regions.append(located)


def scatter_region(call, request, reply):
    known = set(request.regions_id) - call.cluster.unreported
    if not known:
        call.context.abort(StatusCode.UNKNOWN, "empty region")
    call.cluster.scattering.update(known)
    reply.finished_percentage = 100 * len(known) // len(request.regions_id)


def get_operator(call, request, reply):
    """A region that is being scattered moves when it is first asked about."""
    cluster, region = call.cluster, call.cluster.regions.by_id.get(request.region_id)
    if region and region.id in cluster.scattering:
        cluster.scattering.remove(region.id)
        cluster.calls["scattered region"] += 1
        usable = [store.id for store in cluster.stores.values() if store.alive and not store.engine]
        stores = cluster.random.sample(usable, min(REPLICAS, len(usable)))
        cluster.regions.update(region, conf_ver=region.conf_ver + 2, peers=cluster.regions.new_peers(stores),
                               leader=stores[0])
        reply.region_id, reply.desc, reply.status = region.id, b"scatter-region", RUNNING
    else:
        reply.header.error.MergeFrom(pb.PdError(type=REGION_NOT_FOUND, message="Not Found"))


def get_safe_point(call, _, reply):
    reply.safe_point = call.cluster.safe_point


def update_service_safe_point(call, request, reply):
    cluster = call.cluster
    if request.service_id in (b"", GC_WORKER, b"native_br"):
        cluster.violation(f"the service id {request.service_id} is not the client's to use")
    elif request.ttl <= 0:
        cluster.holds.pop(request.service_id, None)
    elif request.safe_point >= cluster.safe_point:
        cluster.holds[request.service_id] = Hold(request.safe_point, time.monotonic() + request.ttl)
    reply.service_id, reply.ttl, reply.min_safe_point = GC_WORKER, 2**63 - 1, cluster.safe_point


METHODS = {
    "GetMembers": get_members,
    "Tso": tso,
    "GetAllStores": get_all_stores,
    "GetStore": get_store,
    "GetRegion": get_region,
    "ScanRegions": scan_regions,
    "ScatterRegion": scatter_region,
    "GetOperator": get_operator,
    "GetGCSafePoint": get_safe_point,
    "UpdateServiceGCSafePoint": update_service_safe_point,
}
