"""Two-phase commit on real stores, which can stop half-way as a client that dies does."""

from real.client import Refused, pb

PUT, DELETE, PESSIMISTIC = 0, 1, 5
FOREVER_MS = 3_600_000


class Transaction:
    """A value of None deletes. `commits` is the only right end, which `finish` brings about or finds violated."""

    def __init__(self, client, writes):
        self.client, self.writes = client, writes
        self.primary, self.secondaries = max(writes), sorted(writes)[:-1]
        self.start_ts, self.commit_ts, self.commits = client.now(), 0, False

    def mutation(self, key):
        value = self.writes[key]
        return pb.Mutation(op=DELETE if value is None else PUT, key=key, value=value)

    def lock(self, method, keys, ttl, fields_of):
        common = {"primary_lock": self.primary, "start_version": self.start_ts, "lock_ttl": ttl}
        return self.client.send_keys(method, keys, lambda batch: common | fields_of(batch))

    def prewrite(self, keys, ttl, can_be_pushed=False, is_async=False):
        """Gives the earliest timestamp at which an async commit may happen."""
        replies = self.lock("KvPrewrite", keys, ttl, lambda batch: {
            "mutations": map(self.mutation, batch), "use_async_commit": is_async,
            "min_commit_ts": self.start_ts + 1 if can_be_pushed or is_async else 0,
            "secondaries": self.secondaries if is_async and self.primary in batch else []})
        return max(reply.min_commit_ts for reply in replies)

    def commit(self, keys):
        self.client.send_keys("KvCommit", keys, lambda batch: {
            "start_version": self.start_ts, "keys": batch, "commit_version": self.commit_ts})

    def roll_back(self, keys):
        self.client.send_keys("KvBatchRollback", keys, lambda batch: {"start_version": self.start_ts, "keys": batch})

    def commit_primary(self):
        while True:
            self.commit_ts = self.commit_ts or self.client.now()
            try:
                return self.commit([self.primary])
            except Refused as refusal:
                if not refusal.args[0].HasField("commit_ts_expired"):
                    raise
                self.commit_ts = 0  # A reader has pushed the transaction past its own timestamp.

    def finish(self):
        if self.commits:
            self.commit_primary()
            self.commit(self.secondaries)
        else:
            self.roll_back(self.writes)

    def reach(self, state, seconds):
        """Goes as far as one of the states that cluster.lua lists. Raises Refused if a reader rolled it back first."""
        if state == "pessimistic":
            self.lock("KvPessimisticLock", self.writes, 1, lambda batch: {
                "mutations": [pb.Mutation(op=PESSIMISTIC, key=key) for key in batch], "for_update_ts": self.start_ts})
        elif state == "unwritten":
            self.prewrite(self.secondaries, int(seconds * 1000))
        elif state == "async_unwritten":
            self.prewrite([self.primary, *self.secondaries[1:]], 1, is_async=True)
        elif state in ("abandoned", "rolled_back"):
            self.prewrite(self.writes, 1)
        elif state in ("async", "async_committed"):
            self.commit_ts, self.commits = self.prewrite(self.writes, 1, is_async=True), True
        elif state in ("running", "committing", "committed"):
            self.prewrite(self.writes, FOREVER_MS, can_be_pushed=state == "running")
            self.commit_ts, self.commits = 0 if state == "running" else self.client.now(), True
        else:
            raise LookupError(f"there is no state {state}")

        if state == "rolled_back":
            self.roll_back([self.primary])
        elif state == "committed":
            self.commit_primary()
        elif state == "async_committed":
            self.commit(self.secondaries[:1])
