"""Turns a part of one region into the tables that a store writes for a backup."""

import hashlib
import os
import time

import tables
from coding import (V2, crypt, in_keyspace, is_long, keyspace_prefix, raw_entry, totals, u64, varint, versioned_key,
                    write_record)
from wire import pb

CONVERTED_TS = 1
IV_ABOUT_TO_CARRY = u64(2**64 - 2)  # Shows up a reader whose counter has only 64 bits.


class Export:
    """`save(name, content)` stores a file."""

    def __init__(self, cluster, request, store, save):
        self.cluster, self.request, self.store, self.save = cluster, request, store, save

    def pieces(self, region, start, end):
        """One BackupReply for each piece of the range."""
        return list((self.raw_pieces if self.request.is_raw_kv else self.txn_pieces)(region, start, end))

    def raw_pieces(self, region, start, end):
        request, api = self.request, self.request.dst_api_version
        entries = list(self.cluster.raw.scan(request.cf, start, end))
        converts = api == V2 and self.cluster.api != V2
        if converts:
            entries = [(keyspace_prefix(0) + key, held._replace(ts=CONVERTED_TS)) for key, held in entries]
        stored = [raw_entry(api, key, *held) for key, held in entries]
        counted = [(key, held.value) for key, held in entries]
        piece = self.piece(region, start, end, {request.cf or "default": (stored, counted)})
        if converts:  # The reply keeps the range that was asked for. Only its files get the new form.
            for file in piece.files:
                file.start_key, file.end_key = in_keyspace(0, start, end)
        yield piece

    def txn_pieces(self, region, start, end):
        batch, size = [], 0
        for key, version in self.cluster.txn.versions.at(self.request.end_version, start, end,
                                                         self.request.start_version):
            if size >= self.cluster.piece_bytes:
                yield self.txn_piece(region, start, key, batch)
                start, batch, size = key, [], 0
            batch.append((key, version))
            size += len(key) + len(version.value or b"")
        yield self.txn_piece(region, start, end, batch)

    def txn_piece(self, region, start, end, entries):
        families = {"default": ([], []), "write": ([], [])}
        for key, (commit_ts, start_ts, value) in entries:
            record = write_record(start_ts, value) + optional_parts(key, start_ts)
            families["write"][0].append((versioned_key(key, commit_ts), record))
            if is_long(value):
                families["default"][0].append((versioned_key(key, start_ts), value))
            families["default" if is_long(value) else "write"][1].append((key, value))
        return self.piece(region, start, end, families)

    def piece(self, region, start, end, families):
        """`families` has, for each, the entries to store and the pairs to count."""
        request = self.request
        stem = f"{self.store}{'_' if self.cluster.old else '/'}{region.id}_{region.version}"
        if start or not request.is_raw_kv:
            stem += f"_{hashlib.sha256(start).hexdigest()}_{time.time_ns() // 10**6}"
        reply = pb.BackupReply(start_key=start, end_key=end, api_version=request.dst_api_version)
        for cf, (stored, counted) in families.items():
            if stored:
                name, iv = f"{stem}_{cf}.sst", os.urandom(8) + IV_ABOUT_TO_CARRY
                table = tables.build(stored, tables.CODECS[request.compression_type])
                content = crypt(request.cipher_info.cipher_key, iv, table)
                self.save(name, content)
                reply.files.add(name=name, sha256=hashlib.sha256(content).digest(), size=len(content), cf=cf,
                                start_key=start, end_key=end, start_version=request.start_version,
                                end_version=request.end_version, cipher_iv=iv, **totals(counted))
        return reply


def optional_parts(key, start_ts):
    """Some records get the parts that may follow the value, none of which changes what the record means."""
    parts = [b"R", b"RF" + u64(0), b"S" + varint(1), b"l" + u64(start_ts - 1) + varint(300), b"?later"]
    choice = sum(key) % 16
    return parts[choice] if choice < len(parts) else b""
