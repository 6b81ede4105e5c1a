"""The state of one cluster: its nodes, its data, its GC, and what clients did wrong."""

import collections
import json
import random
import threading
import time

import certificates
import labels
from coding import API_VERSIONS, V1TTL, V2, comparable, from_comparable
from data import Clock, RawData, TxnData
from network import Port
from regions import Regions

CLUSTER_ID = 7_412_345_678_901_234_567
UP, OFFLINE, TOMBSTONE = range(3)
GC_WORKER = b"gc_worker"

Hold = collections.namedtuple("Hold", "safe_point until")


class Node:
    def __init__(self, cluster, id):
        self.cluster, self.id, self.alive = cluster, id, True
        self.ports = []

    def listen(self, pages=None):
        tls = self.cluster.tls.get("http/1.1" if pages else "h2")
        self.ports.append(Port(self, self.cluster.grpc_port, tls, pages))
        return self.ports[-1].address

    def set_alive(self, alive):
        if alive != self.alive:
            self.alive = alive
            for port in self.ports:
                port.open() if alive else port.close()


class Member(Node):
    def __init__(self, cluster, id):
        super().__init__(cluster, id)
        self.address = self.listen()

    def answer_http(self, method, path, body):
        return labels.answer(self.cluster, method, path, body)


class Store(Node):
    def __init__(self, cluster, id, engine=None):
        super().__init__(cluster, id)
        self.engine, self.state, self.peer_address = engine, UP, ""
        storage = {"api-version": 2 if cluster.api == V2 else 1, "enable-ttl": cluster.api in (V1TTL, V2)}
        self.address = self.listen()
        self.status_address = self.listen({"/config": json.dumps({"log": {}, "storage": storage}).encode()})


class Cluster:
    def __init__(self, grpc_port, folder: str, kind: str = "raw", api: str = "v1", stores=3, members=1, tls: str = "",
                 old=False, version: str = "8.5.0", piece_bytes=384 << 20, entry_bytes=8 << 20, seed=1,
                 compression: str = ""):
        self.grpc_port, self.kind, self.api = grpc_port, kind, API_VERSIONS[api]
        self.old, self.version, self.piece_bytes, self.entry_bytes = old, version, piece_bytes, entry_bytes
        self.release = tuple(map(int, version.split("-")[0].split(".")))
        self.compression = compression
        if tls:
            certificates.issue_all(folder)
        self.tls = {protocol: certificates.server_context(folder, tls == "mutual", protocol)
                    for protocol in ("h2", "http/1.1") if tls}
        self.encodes_borders = kind != "raw" or self.api == V2
        self.random = random.Random(seed)
        self.changed = threading.Condition()  # Its lock guards all that follows.
        self.clock, self.raw, self.txn = Clock(), RawData(), TxnData()
        self.members = [Member(self, id) for id in range(1, members + 1)]
        self.pd_leader = self.members[-1]
        self.stores = {id: Store(self, id) for id in range(1, stores + 1)}
        self.regions = Regions(list(self.stores), [])
        self.stale_regions, self.stale_answers = [], 0
        self.safe_point, self.holds, self.holds_lapsed = 0, {}, False
        self.import_files, self.used_uuids, self.scattering = {}, set(), set()
        self.unreported = set()  # The ids of new regions that PD has not named yet, and so may not know.
        self.label_rules, self.etcd = {}, {}
        self.faults, self.paused = [], 0
        self.calls, self.requests, self.violations = collections.Counter(), [], []
        self.streams, self.most_streams = collections.Counter(), 0
        self.closed = False

    def close(self):
        self.closed = True
        for node in *self.members, *self.stores.values():
            node.set_alive(False)
            for port in node.ports:
                port.reservation.close()

    def violation(self, text):
        self.violations.append(text)
        return text

    def later(self, seconds, action):
        def act():
            with self.changed:
                if not self.closed:
                    action()
        timer = threading.Timer(seconds, act)
        timer.daemon = True
        timer.start()

    def border(self, key):
        return comparable(key) if key and self.encodes_borders else key

    def logical(self, border):
        return from_comparable(border) if border and self.encodes_borders else border

    def bounds(self, region):
        return self.logical(region.start), self.logical(region.end)

    def regions_known_to_pd(self):
        self.stale_answers -= 1
        return self.stale_regions if self.stale_answers >= 0 else self.regions.all

    def let_pd_trail(self, answers):
        self.stale_regions, self.stale_answers = list(self.regions.all), answers

    def elect(self, region):
        """Moves the lead to another peer that is alive, if a majority is."""
        alive = [store for store in region.peers if self.stores[store].alive and not self.stores[store].engine]
        others = [store for store in alive if store != region.leader] or alive
        self.regions.update(region, leader=self.random.choice(others) if 2 * len(alive) > len(region.peers) else 0)

    def set_alive(self, store, alive):
        self.stores[store].set_alive(alive)
        for region in list(self.regions.all):
            if not region.leader or not self.stores[region.leader].alive:
                self.elect(region)

    def add_learner(self):
        """Gives every region a peer on a new TiFlash store, which answers only at its peer address."""
        store = self.stores[len(self.stores) + 1] = Store(self, len(self.stores) + 1, "tiflash")
        store.peer_address, store.address = store.address, store.status_address
        for region in list(self.regions.all):
            self.regions.update(region, conf_ver=region.conf_ver + 1,
                                peers=region.peers | self.regions.new_peers([store.id]))

    def live_holds(self):
        return {service: hold.safe_point for service, hold in self.holds.items() if hold.until > time.monotonic()}

    def collect_garbage(self, force):
        """Collects up to now, or up to the oldest hold. `force` is what happens once the holds have lapsed."""
        if force:
            self.holds, self.holds_lapsed = {}, True
        locked = [lock.transaction.start_ts - 1 for lock in self.txn.locks.values()]
        self.safe_point = max(self.safe_point, min([self.clock.next(), *self.live_holds().values(), *locked]))
        self.txn.collect(self.safe_point)
        return self.safe_point
