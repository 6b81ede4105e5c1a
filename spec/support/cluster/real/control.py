"""The calls of ../control.py that a real cluster can answer too. cluster.lua documents each."""

import random
import threading
import time
import traceback

import certificates
from coding import API_VERSIONS, V1, V2, in_keyspace, keyspace_prefix
from control import as_writes
from real.client import BATCH_KEYS, TRANSIENT, Client, NotYet, Refused, patiently, pb
from real.transaction import Transaction
from regions import REPLICAS

VOTER = 0
V2_TRANSACTIONS = [(mode, mode + b"\xff" * 16) for mode in (b"m", b"t", b"x")]


class RealControl:
    def __init__(self, pd: str, folder: str, kind: str = "raw", api: str = "v1", tls: str = ""):
        if tls:
            certificates.issue_all(folder)
        self.is_raw, self.api = kind == "raw", API_VERSIONS[api]
        self.client = Client(pd.split(","), self.api, self.is_raw, tls and folder)
        self.unfinished, self.owners, self.violations = [], [], []

    def close(self):
        for owner in self.owners:
            owner.cancel()
        self.client.close()
        return self.violations

    def prefix(self, keyspace=0):
        return keyspace_prefix(keyspace) if self.api == V2 and self.is_raw else b""

    def now(self):
        return self.client.now()

    def pd_leader(self):
        self.now()  # A member that has just died may still be named, but only a leader gives timestamps.
        return self.client.members.index(patiently(self.client.try_leader)[0]) + 1

    def unreadiness(self):
        """Nothing once every region has a leader, and all its replicas up to date. Until then, what is amiss."""
        try:
            regions = self.client.try_pd("ScanRegions").regions
        except TRANSIENT as error:
            return str(error)
        for located in regions:
            roles = [peer.role for peer in located.region.peers]
            if not located.leader.store_id or located.pending_peers or roles != [VOTER] * REPLICAS:
                return str(located)
        return None if regions else "PD knows no region"

    def put(self, pairs, cf: str = "", expiry=0, keyspace=0):
        if not self.is_raw:
            transaction = Transaction(self.client, as_writes(pairs))
            transaction.reach("running", 0)
            transaction.finish()
            return transaction.commit_ts
        pairs = {self.prefix(keyspace) + key: value for key, value in pairs.items()}
        self.client.send_keys("RawBatchPut", pairs, lambda batch: {
            "pairs": [pb.KvPair(key=key, value=pairs[key]) for key in batch], "cf": cf,
            "ttls": [expiry - int(time.time())] * len(batch) if expiry else []})

    def fill(self, prefix, count, value_bytes):
        for first in range(1, count + 1, BATCH_KEYS):
            numbers = range(first, min(first + BATCH_KEYS, count + 1))
            self.put({prefix + b"%09d" % number: random.randbytes(value_bytes // 2).hex().encode()
                      for number in numbers})

    def scan(self, method, ranges, **fields):
        def take(reply):
            page = reply.kvs if self.is_raw else reply.pairs
            for pair in page:
                if pair.HasField("error"):
                    raise Refused(pair.error)
                found.append([pair.key, pair.value])
            return page[-1].key + b"\0" if len(page) == BATCH_KEYS else None

        found = []
        for bounds in ranges:
            self.client.send_range(method, *bounds, take, limit=BATCH_KEYS, **fields)
        return found

    def expiry_of(self, key):
        if self.api == V1:
            return None  # The question would panic such a store.
        reply, = self.client.send_keys("RawGetKeyTTL", [key], lambda _: {"key": key})
        return int(time.time()) + reply.ttl if reply.ttl else None

    def pairs(self, ts=None, ranges=None, cf: str = "", keyspace=0):
        if not self.is_raw:
            self.settle()
            everything = V2_TRANSACTIONS if self.api == V2 else [(b"", b"")]
            return self.scan("KvScan", ranges or everything, version=ts or self.now())
        prefix = self.prefix(keyspace)
        ranges = [in_keyspace(keyspace, *bounds) if prefix else bounds for bounds in ranges or [(b"", b"")]]
        return [[key[len(prefix):], value, self.expiry_of(key)] for key, value in self.scan("RawScan", ranges, cf=cf)]

    def wipe(self, start, stop):
        self.settle()
        method = "RawDeleteRange" if self.is_raw else "KvDeleteRange"
        self.client.send_range(method, self.prefix() + start, self.prefix() + stop)

    def split(self, keys):
        for key in keys:
            self.split_region(key)

    def split_region(self, key):
        self.client.split(self.prefix() + key)

    def move_leader(self, key):
        def attempt():
            found, _ = self.client.try_locate(self.prefix() + key)
            others = [peer.store_id for peer in found.region.peers if peer.store_id != found.leader.store_id]
            if not others:
                raise NotYet("the region has one peer")
            self.client.try_http("operators", {
                "name": "transfer-leader", "region_id": found.region.id, "to_store_id": random.choice(others)})

        patiently(attempt)

    def lock(self, pairs, state: str, seconds=0.3):
        for attempts_left in reversed(range(10)):
            transaction = Transaction(self.client, as_writes(pairs))
            try:
                transaction.reach(state, seconds)
                break
            except Refused:
                transaction.roll_back(transaction.writes)
                if not attempts_left:
                    raise
        if state in ("running", "committing"):
            self.owners.append(threading.Timer(seconds, self.finish, [transaction]))
            self.owners[-1].start()
        else:
            self.unfinished.append(transaction)

    def finish(self, transaction):
        try:
            transaction.finish()
        except Exception:
            end = "commit" if transaction.commits else "roll back"
            self.violations.append(f"transaction {transaction.start_ts} could not {end}: {traceback.format_exc()}")

    def settle(self):
        while self.owners:
            self.owners.pop().join()
        while self.unfinished:
            self.finish(self.unfinished.pop())

    def state(self):
        points = patiently(lambda: self.client.try_http("gc/safepoint"))["service_gc_safe_points"] or []
        rules = patiently(lambda: self.client.try_http("config/region-label/rules")) or []
        return {"holds": [point["safe_point"] for point in points
                          if not point["service_id"].startswith(("gc_worker", "br-"))],
                "rules": [rule["id"] for rule in rules if not rule["id"].startswith(("keyspaces/", "schema/"))]}
