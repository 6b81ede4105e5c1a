"""Reads a stored backup as stock `br restore` would, and raises Unrestorable at whatever would stop or mislead it."""

import hashlib
import itertools
import json
import re
from pathlib import Path

import tables
from coding import (V2, combined_totals, crypt, earlier_end, from_raw_entry, from_versioned_key, take_varint, totals,
                    within)
from tidb import ranges_of
from wire import pb, plain


class Unrestorable(Exception):
    pass


def require(condition, text):
    if not condition:
        raise Unrestorable(text)


def recorded_totals(message):
    return combined_totals([message])


class Backup:
    def __init__(self, folder, key):
        self.folder, self.key = folder, key
        stored = Path(folder, "backupmeta").read_bytes()
        self.meta = meta = pb.BackupMeta.FromString(crypt(key, stored[:16], stored[16:]) if key else stored)
        size = meta.ByteSize()
        meta.DiscardUnknownFields()
        require(meta.ByteSize() == size, "backupmeta has a field that BR does not know")
        require(meta.backup_schema_version <= 1 and not meta.mode, "backupmeta needs a newer BR")
        require(not (meta.is_raw_kv and meta.is_txn_kv), "the backup is both raw and transactional")
        self.files = [*meta.files, *(file for leaf in self.leaves(meta.file_index) for file in leaf.data_files)]
        self.schemas = [*meta.schemas, *(each for leaf in self.leaves(meta.schema_index) for each in leaf.schemas)]
        if meta.is_raw_kv or meta.is_txn_kv:
            require(len(self.files) == len(meta.files), "a raw or txn restore ignores index files")
        self.jobs = ([json.loads(job) for leaf in self.leaves(meta.ddl_indexes) for job in leaf.ddls] if meta.version
                     else json.loads(meta.ddls or "[]"))
        self.entries = dict(zip((file.name for file in self.files), tables.read(list(map(self.load, self.files)))))
        require(len(self.entries) == len(self.files), "a file is listed twice")

    def leaves(self, node):
        if not node.meta_files:
            yield node
        for child in node.meta_files:
            content = crypt(self.key, child.cipher_iv, Path(self.folder, child.name).read_bytes())
            require(hashlib.sha256(content).digest() == child.sha256, f"{child.name} has the wrong hash")
            yield from self.leaves(pb.MetaFile.FromString(content))

    def load(self, file):
        stored = Path(self.folder, file.name).read_bytes()
        require((len(stored), hashlib.sha256(stored).digest()) == (file.size, file.sha256), f"{file.name} has changed")
        target = "default" if "default" in file.name else "write" if "write" in file.name else None
        require(target == file.cf, f"the name {file.name} sends family {file.cf} to {target}")
        require((file.start_version, file.end_version) == (self.meta.start_version, self.meta.end_version),
                f"{file.name} is of other versions")
        return crypt(self.key, file.cipher_iv, stored)

    def pieces(self):
        """The files of each piece by family, in key order."""
        listed = [(bounds, list(files)) for bounds, files in
                  itertools.groupby(self.files, key=lambda file: (file.start_key, file.end_key))]
        listed.sort(key=lambda piece: piece[0])
        for ((_, end), _), ((start, _), _) in itertools.pairwise(listed):
            require(end and end <= start, f"the piece at {start.hex()} overlaps another, or is not listed together")
        for _, files in listed:
            require(len({file.cf for file in files}) == len(files), f"{files[0].name} has a twin")
            yield {file.cf: file for file in files}

    def check_contents(self, file, keys, counted):
        require(all(key[:1] == b"z" for key, _ in self.entries[file.name]), f"a key of {file.name} lacks its z")
        require(all(within(key, file.start_key, file.end_key) for key in keys), f"{file.name} exceeds its bounds")
        require(totals(counted) == recorded_totals(file), f"{file.name} has the wrong totals")

    def raw_pairs(self):
        meta = self.meta
        require(not meta.start_version and not meta.end_version, "a raw backup has no versions")
        require(len({each.cf for each in meta.raw_ranges}) == len(meta.raw_ranges) > 0, "BR needs one range a family")
        for file in (file for piece in self.pieces() for file in piece.values()):
            require(any(each.cf == file.cf and each.start_key <= file.start_key
                        and earlier_end(each.end_key, file.end_key) == file.end_key for each in meta.raw_ranges),
                    f"no raw range holds {file.name}")
            entries = [from_raw_entry(meta.api_version, *entry) for entry in self.entries[file.name]]
            self.check_contents(file, [entry[0] for entry in entries], [entry[:2] for entry in entries])
            for key, value, expiry in entries:
                yield [key[4:] if meta.api_version == V2 else key, value, expiry or None]

    def txn_pairs(self):
        require(self.meta.end_version > self.meta.start_version, "the backup has no timestamp")
        for piece in self.pieces():
            require("write" in piece, "a default file lacks its write file")
            stored = self.entries[piece["default"].name] if "default" in piece else []
            long_values = {from_versioned_key(key): value for key, value in stored}
            pairs = [self.txn_pair(*entry, long_values) for entry in self.entries[piece["write"].name]]
            for cf, file in piece.items():
                self.check_contents(file, [key for key, _, _ in pairs], [pair[:2] for pair in pairs if pair[2] == cf])
            yield from ([key, value] for key, value, _ in pairs)

    def txn_pair(self, stored_key, record, long_values):
        """The key, the value, and the family that counts the pair."""
        key, commit_ts = from_versioned_key(stored_key)
        # An incremental backup of tables may take a range whole.
        since = self.meta.start_version if self.meta.is_txn_kv else 0
        require(since < commit_ts <= self.meta.end_version, f"{key.hex()} is of another time")
        start_ts, rest = take_varint(record[1:])
        if record[:1] == b"D":
            return key, None, "write"
        if rest[:1] == b"v":
            return key, rest[2:2 + rest[1]], "write"
        require((key, start_ts) in long_values, f"the value of {key.hex()} is missing")
        return key, long_values[key, start_ts], "default"

    def checked_tables(self):
        meta = self.meta
        require(re.fullmatch(r'"\d+\.\d+\.\d+[^"]*"\n|\d+\.\d+\.\d+', meta.cluster_version),
                "cluster_version is not as BR writes it")
        require(meta.api_version != V2, "invalid API V2 key")
        require(meta.new_collations_enabled in ("True", "False"), "new_collations_enabled is not set")
        require(meta.version or isinstance(json.loads(meta.ddls), list), "the DDL jobs are not a list in JSON")
        described, unclaimed = {}, {file.name for file in self.files}
        for schema in self.schemas:
            db, table = json.loads(schema.db), json.loads(schema.table or "null")
            files = [file for file in self.files for start, end in (ranges_of(table) if table else [])
                     if start <= file.start_key and b"" < file.end_key <= end]
            unclaimed -= {file.name for file in files}
            name = db["db_name"]["O"] + ("." + table["name"]["O"] if table else "")
            require(name not in described, f"{name} has two schemas")
            allowed = [totals([])] + ([] if meta.start_version else [combined_totals(files)])
            require(recorded_totals(schema) in allowed, f"{name} has the wrong checksum")
            described[name] = {"db": canonical(db), "table": canonical(table)} | recorded_totals(schema)
        require(not unclaimed, f"the bounds of {unclaimed} are not within one table's rows or one index")
        return described


def canonical(value):
    return value and json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def inspect(folder: str, key=b""):
    backup = Backup(folder, key)
    meta = backup.meta
    return {"meta": plain(meta), "files": [plain(file) for file in backup.files],
            "jobs": [canonical(job) for job in backup.jobs],
            "pairs": list(backup.raw_pairs() if meta.is_raw_kv else backup.txn_pairs()),
            "tables": None if meta.is_raw_kv or meta.is_txn_kv else backup.checked_tables()}
