"""Makes backups as stock BR does, without the engine."""

import copy
import hashlib
import json
import os
from pathlib import Path

import tables
from cluster import CLUSTER_ID
from coding import V2, combined_totals, crypt, earlier_end, in_keyspace, within
from export import Export
from regions import overlapping
from tidb import PUBLIC, SYSTEM_PREFIX, hash_key, named, ranges_of, to_json
from wire import pb

ITEMS_PER_INDEX_FILE = 3


class Maker:
    def __init__(self, tidb, folder, key):
        self.tidb, self.cluster, self.folder, self.key = tidb, tidb.cluster, folder, key
        self.index_files = 0

    def save(self, name, content):
        path = Path(self.folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def export(self, request, ranges):
        cluster, files = self.cluster, []
        request.cipher_info.cipher_key = self.key
        for start, end in ranges:
            for region in overlapping(cluster.regions.all, cluster.border(start), cluster.border(end)):
                low, high = cluster.bounds(region)
                export = Export(cluster, request, region.leader, self.save)
                files += [piece.files for piece in export.pieces(region, max(start, low), earlier_end(end, high))]
        cluster.random.shuffle(files)  # BR lists pieces as they arrive.
        return [file for piece in files for file in piece]

    def raw(self, start, end, cf, api):
        asked = in_keyspace(0, start, end) if self.cluster.api == V2 else (start, end)
        start, end = in_keyspace(0, start, end) if api == V2 else asked
        files = self.export(pb.BackupRequest(is_raw_kv=True, cf=cf, dst_api_version=api), [asked])
        return pb.BackupMeta(is_raw_kv=True, api_version=api, files=files,
                             raw_ranges=[pb.RawRange(start_key=start, end_key=end, cf=cf)])

    def transactional(self, since, ranges):
        versions = {"start_version": since, "end_version": self.cluster.clock.next()}
        return pb.BackupMeta(files=self.export(pb.BackupRequest(**versions), ranges), **versions)

    def txn(self, since):
        meta = self.transactional(since, [(b"", b"")])
        meta.is_txn_kv = True
        return meta

    def full(self, since):
        meta = self.transactional(since, [bounds for table in self.tidb.tables.values() for bounds in ranges_of(table)])
        meta.new_collations_enabled = self.tidb.new_collations
        meta.policies.extend(pb.Policy(info=policy) for policy in self.tidb.policies)
        for name, database in self.tidb.databases.items():
            stored = to_json(database | {"db_name": named(SYSTEM_PREFIX + name)} if name == "mysql" else database)
            owned = [table for (db, _), table in self.tidb.tables.items() if db == name]
            for table in owned:
                files = [file for file in meta.files if any(within(file.start_key, *each) for each in ranges_of(table))]
                meta.schemas.add(db=stored, table=to_json(self.edited(database, table)),
                                 **({} if since else combined_totals(files)))
            if not owned:
                meta.schemas.add(db=stored)
        return meta

    def edited(self, database, table):
        def next_id(counter):
            versions = self.cluster.txn.truth.get(hash_key(f"DB:{database['id']}", f"{counter}:{table['id']}"))
            return (json.loads(versions[-1].value) if versions else 0) + 1
        table = copy.deepcopy(table) | {"cache_table_status": 0}
        if table["sequence"]:
            table["auto_inc_id"] = next_id("SID")
        elif table["version"] >= 5 and table["auto_id_cache"] == 1:
            table["auto_inc_id"], table["auto_inc_id_extra"] = next_id("IID"), next_id("TID")
        else:
            table["auto_inc_id"] = next_id("TID")
        if table["auto_random_bits"]:
            table["auto_rand_id"] = next_id("TARID")
        if table["index_info"]:
            table["index_info"] = [index for index in table["index_info"] if index["state"] == PUBLIC]
        return table

    def index_file(self, kind, node):
        self.index_files += 1
        name, iv, plain = f"backupmeta.{kind}.{self.index_files:09}", os.urandom(16), node.SerializeToString()
        self.save(name, crypt(self.key, iv, plain))
        return pb.File(name=name, sha256=hashlib.sha256(plain).digest(), size=len(plain), cipher_iv=iv)

    def index(self, kind, field, items, levels):
        groups = (items[at:at + ITEMS_PER_INDEX_FILE] for at in range(0, len(items), ITEMS_PER_INDEX_FILE))
        root = pb.MetaFile(meta_files=[self.index_file(kind, pb.MetaFile(**{field: group})) for group in groups])
        for _ in range(levels - 1):
            root = pb.MetaFile(meta_files=[self.index_file(kind, root)])
        return root

    def commit(self, meta, index_levels, result):
        meta.cluster_id, meta.cluster_version = CLUSTER_ID, f'"{self.cluster.version}"\n'
        meta.br_version, meta.backup_result = "BR\nRelease Version: v8.5.0\nEdition: Community", result
        if index_levels:
            meta.version = 1
            meta.file_index.CopyFrom(self.index("datafile", "data_files", meta.files, index_levels))
            meta.schema_index.CopyFrom(self.index("schema", "schemas", meta.schemas, index_levels))
            del meta.files[:], meta.schemas[:]
        else:
            meta.ddls = b"[]"
        if self.cluster.kind == "tidb":
            self.save("backup.lock", b"DO NOT DELETE\n")
        iv = os.urandom(16) if self.key else b""
        self.save("backupmeta", iv + crypt(self.key, iv, meta.SerializeToString()))


def edit(folder: str, change: str):
    """Runs statements on `meta`, a plain backupmeta or a new one, and stores it without seals."""
    def add_table(name, entries, checksum="kCRC32c", **fields):
        content = tables.build([map(bytes.fromhex, entry) for entry in entries], "kNoCompression", checksum)
        Path(folder, name).write_bytes(content)
        meta.files.add(name=name, cf=name.removesuffix(".sst").split("_")[-1], size=len(content),
                       sha256=hashlib.sha256(content).digest(), **fields)
    path = Path(folder, "backupmeta")
    meta = pb.BackupMeta.FromString(path.read_bytes() if path.exists() else b"")
    exec(change, {"meta": meta, "add_table": add_table})
    path.write_bytes(meta.SerializeToString())
    for seal in Path(folder).glob("backupmeta.seal.*"):
        seal.unlink()
