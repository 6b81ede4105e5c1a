"""The regions of the cluster, and who leads them. Borders are in region form."""

import itertools
from bisect import bisect_right
from collections import namedtuple

from wire import pb

REPLICAS = 3


class Region(namedtuple("Region", "id start end conf_ver version peers leader")):
    """`peers` maps stores to peer ids, and `leader` is a store, or 0 during an election."""

    def peer(self, store):
        return pb.Peer(id=self.peers[store], store_id=store) if store else pb.Peer()

    def describe(self):
        return pb.Region(id=self.id, start_key=self.start, end_key=self.end, peers=map(self.peer, self.peers),
                         region_epoch=pb.Epoch(conf_ver=self.conf_ver, version=self.version))


def index_of(regions, key):
    return bisect_right(regions, key, key=lambda region: region.start) - 1


def overlapping(regions, start, end):
    for at in range(index_of(regions, start), len(regions)):
        if end and regions[at].start >= end:
            return
        yield regions[at]


class Regions:
    def __init__(self, stores, borders):
        self.ids = itertools.count(1000)
        self.by_id = {}
        self.all = []
        bounds = [b"", *borders, b""]
        for at, (start, end) in enumerate(itertools.pairwise(bounds)):
            holders = [stores[(at + offset) % len(stores)] for offset in range(REPLICAS)]
            self.replace(at, 0, Region(next(self.ids), start, end, 1, 1, self.new_peers(holders), holders[0]))

    def new_peers(self, stores):
        return {store: next(self.ids) for store in stores}

    def replace(self, at, count, *regions):
        for old in self.all[at:at + count]:
            del self.by_id[old.id]
        self.all[at:at + count] = regions
        self.by_id.update((region.id, region) for region in regions)

    def holding(self, key):
        return self.all[index_of(self.all, key)]

    def split(self, key):
        at = index_of(self.all, key)
        old = self.all[at]
        if key != old.start:
            right = old._replace(start=key, version=old.version + 1)
            left = right._replace(id=next(self.ids), start=old.start, end=key, peers=self.new_peers(old.peers))
            self.replace(at, 1, left, right)

    def merge(self, key, keep_left):
        """Joins the region of the key with the one before it, or the first two."""
        at = max(index_of(self.all, key) - 1, 0)
        if len(self.all) > 1:
            left, right = self.all[at:at + 2]
            version = max(left.version, right.version) + 1
            kept = left if keep_left else right
            self.replace(at, 2, kept._replace(start=left.start, end=right.end, version=version))

    def update(self, region, **changes):
        self.replace(index_of(self.all, region.start), 1, region._replace(**changes))
