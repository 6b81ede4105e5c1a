"""Faults. Each waits for a method, or for "piece", which is each region of a backup stream."""

from dataclasses import dataclass

from grpc import StatusCode

from network import shut
from wire import pb


class Refusal(Exception):
    """A region error, which travels inside a reply."""

    def __init__(self, kind, **details):
        self.error = pb.RegionError(message=kind.replace("_", " "), **{kind: details})


@dataclass
class Fault:
    on: str
    does: str
    after: int = 0
    times: int = 1
    store: int = 0
    text: str = ""
    seconds: float = 0
    fired: int = 0

    def strikes(self, point, node):
        if point != self.on or self.store not in (0, node.id) or self.fired == self.times:
            return False
        self.after -= 1
        self.fired += self.after < 0
        return self.after < 0


class Call:
    """One gRPC call. The public methods after `meet` are the faults; `key` is where in the key space they strike."""

    REFUSALS = ("server_is_busy", "stale_command", "not_leader", "epoch_not_match", "region_not_found", "disk_full")
    # These change an answer, so it is the method that looks for them.
    TWISTS = ("skip", "finish", "repeat", "error", "wrong_cluster", "lose_file", "shorten_file", "wrong_checksum",
              "lose_reply", "lose_write", "hole", "no_leader", "not_bootstrapped", "stray_name", "reversed_range")

    def __init__(self, node, connection, context):
        self.node, self.cluster, self.connection, self.context = node, node.cluster, connection, context
        self.key, self.twists = b"", {}

    def meet(self, point, key=b""):
        self.cluster.calls[point] += 1
        self.key, self.twists = key, {}
        for fault in [fault for fault in self.cluster.faults if fault.strikes(point, self.node)]:
            if fault.does in self.REFUSALS:
                raise Refusal(fault.does)
            if fault.does in self.TWISTS:
                self.twists[fault.does] = fault
            else:
                getattr(self, fault.does)(fault)

    def unavailable(self, _):
        self.context.abort(StatusCode.UNAVAILABLE, "transport is closing")

    def rate_limited(self, _):
        self.context.abort(StatusCode.RESOURCE_EXHAUSTED, "rate limit exceeded")

    def cut(self, fault):
        shut(self.connection)
        self.unavailable(fault)

    def reset(self, fault):
        self.context.cancel()
        self.unavailable(fault)

    def stall(self, _):
        while self.context.is_active() and not self.cluster.closed:
            self.cluster.changed.wait(0.05)

    def pause(self, _):
        self.cluster.paused += 1
        self.cluster.changed.notify_all()
        self.cluster.changed.wait_for(lambda: not self.cluster.paused or self.cluster.closed)

    def die(self, fault):
        """Ends this store, for `seconds` or for good, unless another is already down."""
        cluster = self.cluster
        if all(store.alive for store in cluster.stores.values()):
            cluster.let_pd_trail(1)
            cluster.set_alive(self.node.id, False)
            if fault.seconds:
                cluster.later(fault.seconds, lambda: cluster.set_alive(self.node.id, True))
            self.unavailable(fault)

    def changing_regions(self):
        self.cluster.let_pd_trail(self.cluster.random.randrange(3))
        return self.cluster.regions

    def transfer(self, _):
        self.cluster.elect(self.changing_regions().holding(self.key))

    def split(self, _):
        cluster = self.cluster
        bounds = cluster.bounds(cluster.regions.holding(self.key))
        keys = [key for held in (cluster.raw.families["default"], cluster.txn.versions)
                for key, _ in held.between(*bounds)]
        if keys:
            self.changing_regions().split(cluster.border(cluster.random.choice(keys)))

    def merge(self, _):
        self.changing_regions().merge(self.key, keep_left=self.cluster.random.random() < 0.5)

    def change_peers(self, _):
        regions = self.changing_regions()
        region = regions.holding(self.key)
        regions.update(region, conf_ver=region.conf_ver + 2, peers=regions.new_peers(region.peers))

    def move_pd_leader(self, _):
        members = self.cluster.members
        self.cluster.pd_leader = members[self.cluster.pd_leader.id % len(members)]

    def overwrite(self, _):
        """Changes or deletes every unlocked row, then collects what no hold protects."""
        cluster = self.cluster
        keys = [key for key in cluster.txn.versions.order if key not in cluster.txn.locks and key[:1] != b"m"]
        writes = {key: cluster.random.choice([None, b"written later"]) for key in keys}
        cluster.txn.commit(writes, cluster.clock.next(), cluster.clock.next())
        if cluster.live_holds():
            cluster.collect_garbage(force=False)

    def lose_holds(self, fault):
        self.overwrite(fault)
        self.cluster.collect_garbage(force=True)
