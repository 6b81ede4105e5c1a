"""What a spec can do to a cluster. cluster.lua documents each call."""

import itertools
import time

from checker import Backup
from cluster import OFFLINE, TOMBSTONE, Cluster, Store
from coding import API_VERSIONS, V2, in_keyspace, keyspace_prefix, totals
from data import Lock, RawValue, Transaction
from faults import Call, Fault
from maker import Maker
from regions import Regions
from tidb import Tidb, ranges_of

FOREVER_MS = 3_600_000


def as_writes(pairs):
    return {key: None if value is False else value for key, value in pairs.items()}


class Control:
    def __init__(self, cluster: Cluster):
        self.cluster = cluster
        self.tidb = Tidb(cluster)

    def close(self):
        self.cluster.close()
        return self.cluster.violations

    def addresses(self):
        return {"members": [member.address for member in self.cluster.members],
                "stores": [store.address for store in self.cluster.stores.values()]}

    def prefix(self, keyspace):
        return keyspace_prefix(keyspace) if self.cluster.api == V2 and self.cluster.kind == "raw" else b""

    def now(self):
        return self.cluster.clock.next()

    def put(self, pairs, cf: str = "", expiry=0, keyspace=0):
        if self.cluster.kind != "raw":
            self.tidb.commit(as_writes(pairs))
            return self.cluster.clock.last
        for key, value in pairs.items():
            self.cluster.raw.put(cf, self.prefix(keyspace) + key, RawValue(value, expiry, self.now()))

    def pairs(self, ts=None, since=0, ranges=((b"", b""),), cf: str = "", keyspace=0, tables=None):
        if self.cluster.kind == "tidb":
            chosen = [table for name, table in self.tidb.tables.items()
                      if not tables or ".".join(name).encode() in tables]
            ranges = sorted(bounds for table in chosen for bounds in ranges_of(table))
        if self.cluster.kind == "raw":
            prefix = self.prefix(keyspace)
            ranges = [in_keyspace(keyspace, *bounds) if prefix else bounds for bounds in ranges]
            return [[key[len(prefix):], held.value, held.expiry or None]
                    for bounds in ranges for key, held in self.cluster.raw.scan(cf, *bounds)]
        return [[key, version.value] for bounds in ranges
                for key, version in self.cluster.txn.truth.at(ts or self.now(), *bounds, since)]

    def load(self, folder: str):
        held = {key: version.value for key, version in self.cluster.txn.truth.at(self.now(), b"", b"")}
        wanted = dict(Backup(folder, b"").txn_pairs())
        self.tidb.commit({key: wanted.get(key) for key in sorted(held | wanted) if wanted.get(key) != held.get(key)})

    def totals(self, pairs, prefix=b""):
        found = totals((prefix + pair[0], b"".join(pair[1:2])) for pair in pairs)
        return found | {"crc64xor": "%016x" % found["crc64xor"]}

    def split(self, keys):
        borders = {region.start for region in self.cluster.regions.all[1:]}
        borders.update(self.cluster.border(self.prefix(0) + key) for key in keys)
        self.cluster.regions = Regions(list(self.cluster.stores), sorted(borders))

    def split_region(self, key):
        self.cluster.regions.split(self.cluster.border(self.prefix(0) + key))

    def move_leader(self, key):
        self.cluster.elect(self.cluster.regions.holding(self.cluster.border(self.prefix(0) + key)))

    def wipe(self, start, stop):
        self.settle()
        for held in self.cluster.raw.families["default"], self.cluster.txn.versions, self.cluster.txn.truth:
            for key, _ in list(held.between(self.prefix(0) + start, self.prefix(0) + stop)):
                held.remove(key)

    def populate(self, regions):
        keys = [b"key%012d" % at for at in range(regions)]
        self.put(dict(zip(keys, itertools.repeat(b"value"))))
        self.split(keys[1:])

    def lock(self, pairs, state: str, seconds=0.3):
        cluster, txn = self.cluster, self.cluster.txn
        ttl = {"running": FOREVER_MS, "committing": FOREVER_MS, "unwritten": int(seconds * 1000)}.get(state, 1)
        owner = Transaction(self.now(), as_writes(pairs), ttl, is_async=state.startswith("async"))
        txn.transactions[owner.start_ts] = owner
        for key in owner.writes:
            min_commit_ts = self.now() if owner.is_async or state == "running" else 0
            txn.locks.put(key, Lock(key, owner, min_commit_ts, pessimistic=state == "pessimistic"))
        if state in ("committed", "committing"):
            txn.decide(owner, self.now())
        elif state in ("async", "async_committed"):
            txn.decide(owner, cluster.clock.last)
        elif state == "running":
            owner.outcome = None
        if state in ("committed", "rolled_back"):
            txn.resolve(owner.primary, owner.start_ts, owner.outcome)
        elif state == "async_committed":
            txn.resolve(min(owner.writes), owner.start_ts, owner.outcome)
        elif state in ("unwritten", "async_unwritten"):
            txn.locks.remove(min(owner.writes) if owner.is_async else owner.primary)
        elif state in ("running", "committing"):
            cluster.later(seconds, lambda: self.finish(owner))
        time.sleep(0.003)  # Outlasts the TTL of a dead owner's locks.

    def finish(self, owner):
        if owner.outcome is None:
            self.cluster.txn.decide(owner, self.now())
        for key in owner.writes:
            self.cluster.txn.resolve(key, owner.start_ts, owner.outcome)

    def settle(self):
        for lock in list(self.cluster.txn.locks.values()):
            self.finish(lock.transaction)

    def collect_garbage(self, force=False):
        return self.cluster.collect_garbage(force)

    def fault(self, on: str, does: str, after=0, times=1, store=0, text: str = "", seconds=0):
        if does not in Call.REFUSALS + Call.TWISTS and not hasattr(Call, does):
            raise LookupError(f"there is no fault {does}")
        self.cluster.faults.append(Fault(on, does, after, times, store, text, seconds))

    def clear_faults(self):
        self.cluster.faults.clear()

    def await_pause(self):
        if not self.cluster.changed.wait_for(lambda: self.cluster.paused, timeout=60):
            raise TimeoutError("no call reached the pause")

    def resume(self):
        self.cluster.paused = 0

    def kill(self, store=None, member=None):
        if store:
            self.cluster.set_alive(store, False)
        else:
            self.cluster.members[member - 1].set_alive(False)

    def pd_leader(self):
        return self.cluster.pd_leader.id

    def elect_pd_leader(self):
        self.cluster.pd_leader = next(member for member in self.cluster.members if member.alive)

    def revive(self):
        for store in self.cluster.stores:
            self.cluster.set_alive(store, True)
        for member in self.cluster.members:
            member.set_alive(True)

    def add_idle_stores(self):
        stores = self.cluster.stores
        for engine in "tiflash", "tiflash_compute", None:
            stores[len(stores) + 1] = Store(self.cluster, len(stores) + 1, engine)
        stores[len(stores)].state, stores[1].state = TOMBSTONE, OFFLINE

    def add_learner(self):
        self.cluster.add_learner()

    def register(self, key, value):
        self.cluster.etcd[key] = value

    def back_up_like_br(self, folder: str, key=b"", index_levels=0, result: str = "", since=0, start=b"", stop=b"",
                        cf: str = "default", api: str = ""):
        maker, kind = Maker(self.tidb, folder, key), self.cluster.kind
        if kind == "raw":
            meta = maker.raw(start, stop, cf, API_VERSIONS.get(api, self.cluster.api))
        else:
            meta = maker.txn(since) if kind == "txn" else maker.full(since)
        maker.commit(meta, index_levels, result)
        return meta.end_version

    def state(self):
        cluster = self.cluster
        return {"calls": cluster.calls, "requests": cluster.requests, "most_streams": cluster.most_streams,
                "holds": list(cluster.live_holds().values()), "safe_point": cluster.safe_point,
                "rules": [rule for rule, until in cluster.label_rules.items() if until > time.monotonic()],
                "regions": len(cluster.regions.all), "import_files": len(cluster.import_files),
                "locks": len(cluster.txn.locks), "fired": sum(fault.fired for fault in cluster.faults)}
