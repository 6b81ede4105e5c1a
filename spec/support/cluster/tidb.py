"""What TiDB keeps in the cluster: its schema under `m`, and rows and indexes under `t`."""

import itertools
import json

from coding import comparable, ordered_int, u64, varint

PUBLIC, WRITE_ONLY = 5, 2
CREATE_DATABASE, CREATE_TABLE, DROP_TABLE, CREATE_POLICY = 1, 3, 4, 51
DONE, SYNCED = 4, 6
SYSTEM_PREFIX = "__TiDB_BR_Temporary_"


def hash_key(name, field):
    field = field.encode() if isinstance(field, str) else field
    return b"m" + comparable(name.encode()) + u64(ord("h")) + comparable(field)


def string_key(name):
    return b"m" + comparable(name.encode()) + u64(ord("s"))


def named(name):
    return {"O": name, "L": name.lower()}


def to_json(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def table_prefix(id):
    return b"t" + ordered_int(id)


def physical_ids(table):
    partition = table.get("partition")
    return [each["id"] for each in partition["definitions"]] if partition and partition["enable"] else [table["id"]]


def ranges_of(table):
    """The ranges that BR asks the stores for."""
    if table.get("view") or table.get("sequence"):
        return []
    first, last = (b"\x01", b"\xfb") if table["is_common_handle"] else (b"\0" * 8, b"\xff" * 8 + b"\0")
    ranges = [(table_prefix(id) + b"_r" + first, table_prefix(id) + b"_r" + last) for id in physical_ids(table)]
    for index in table["index_info"] or []:
        for id in [] if index["state"] != PUBLIC else [table["id"]] if index["is_global"] else physical_ids(table):
            prefix = table_prefix(id) + b"_i" + ordered_int(index["id"])
            ranges.append((prefix + b"\0", prefix + b"\xfb"))
    return sorted(ranges)


def row(columns, old_format):
    """A row of text columns, whose ids count from 1."""
    if old_format:
        return b"".join(b"\x08" + varint(2 * id) + b"\x02" + varint(2 * len(text)) + text
                        for id, text in enumerate(columns, 1))
    ends = b"".join(end.to_bytes(2, "little") for end in itertools.accumulate(map(len, columns)))
    return bytes([128, 0, len(columns), 0, 0, 0, *range(1, len(columns) + 1)]) + ends + b"".join(columns)


class Tidb:
    def __init__(self, cluster):
        self.cluster = cluster
        self.ids = itertools.count(1)
        self.databases, self.tables, self.policies = {}, {}, []
        self.dropped = {}
        self.new_collations = ""
        self.schema_version = 0

    def commit(self, writes):
        clock = self.cluster.clock
        self.cluster.txn.commit(writes, clock.next(), clock.next())

    def change_schema(self, writes, type, db=None, table=None, query="", queued=False):
        """A queued job is done, but has not yet been moved to the history."""
        self.schema_version = version = self.schema_version + 1
        database = self.databases.get(db)
        job = to_json({
            "id": version, "type": type, "state": DONE if queued else SYNCED, "query": query,
            "schema_id": database["id"] if db else 0, "schema_name": (db or "").lower(),
            "table_id": table["id"] if table else 0,
            "binlog": {"SchemaVersion": version, "DBInfo": None if table else database, "TableInfo": table}})
        if queued:
            key = table_prefix(self.tables["mysql", "tidb_ddl_job"]["id"]) + b"_r" + ordered_int(version)
            record = {key: row([b"", b"", b"", b"", job], old_format=False)}
        else:
            record = {hash_key("DDLJobHistory", u64(version)): job}
        self.commit(writes | record | {string_key("SchemaVersionKey"): b"%d" % version,
                                       string_key(f"Diff:{version}"): b"{}"})

    def bootstrap(self, new_collations=b"True", old_rows=False):
        self.new_collations = new_collations.decode()
        prefix = table_prefix(self.create_table("mysql", "tidb", rows=0)["id"]) + b"_r"
        settings = [(b"bootstrapped", b"True"), (b"new_collation_enabled", new_collations), (b"system_tz", b"UTC")]
        self.commit({prefix + ordered_int(handle): row([*setting, b"Do not delete."], old_rows)
                     for handle, setting in enumerate(settings, 1)})

    def create_database(self, name: str):
        database = {"id": next(self.ids), "db_name": named(name), "charset": "utf8mb4", "state": PUBLIC,
                    "policy_ref_info": None}
        self.databases[name] = database
        self.change_schema({hash_key("DBs", f"DB:{database['id']}"): to_json(database)}, CREATE_DATABASE, name)

    def create_policy(self, name: str):
        policy = {"id": next(self.ids), "name": named(name), "followers": 2, "state": PUBLIC}
        self.policies.append(to_json(policy))
        self.change_schema({hash_key("Policies", f"Policy:{policy['id']}"): b"\0" + to_json(policy)}, CREATE_POLICY)

    def create_table(self, db: str, name: str, rows=10, indexes=(), partitions=0, counters=None, extra: str = "{}"):
        """Each index is "public", "global" or "unfinished". `extra` is JSON, laid over the table's own."""
        if db not in self.databases:
            self.create_database(db)
        table = {
            "id": next(self.ids), "name": named(name), "state": PUBLIC, "version": 5, "is_common_handle": False,
            "cols": [{"id": id, "name": named(f"c{id}"), "offset": id - 1, "state": PUBLIC} for id in (1, 2, 3)],
            "index_info": [{"id": id, "idx_name": named(f"i{id}"), "is_global": kind == b"global",
                            "state": WRITE_ONLY if kind == b"unfinished" else PUBLIC}
                           for id, kind in enumerate(indexes, 1)] or None,
            "auto_inc_id": 0, "auto_id_cache": 0, "auto_rand_id": 0, "auto_random_bits": 0, "cache_table_status": 0,
            "update_timestamp": self.cluster.clock.next() | 1, "view": None, "sequence": None, "partition": None,
            "policy_ref_info": None, "fk_info": [], "comment": "",
        } | json.loads(extra)
        if partitions:
            definitions = [{"id": next(self.ids), "name": named(f"p{at}"), "policy_ref_info": table["policy_ref_info"]}
                           for at in range(partitions)]
            table["partition"] = {"enable": True, "definitions": definitions}
        self.tables[db, name] = table
        home = f"DB:{self.databases[db]['id']}"
        writes = {hash_key(home, f"{counter.decode()}:{table['id']}"): b"%d" % value
                  for counter, value in (counters or {}).items()}
        self.change_schema(writes | {hash_key(home, f"Table:{table['id']}"): to_json(table)},
                           CREATE_TABLE, db, table)
        self.commit(dict(self.contents(table, rows)))
        return {"id": table["id"], "json": to_json(table), "ranges": ranges_of(table)}

    def contents(self, table, rows):
        for handle, id in zip(range(-1, rows - 1), itertools.cycle(physical_ids(table))):
            key = b"\x01" + comparable(b"%d" % handle) if table["is_common_handle"] else ordered_int(handle)
            text = self.cluster.random.randbytes(self.cluster.random.choice([5, 40, 400]))
            yield table_prefix(id) + b"_r" + key, row([text], old_format=False)
            for index in table["index_info"] or []:
                prefix = table_prefix(table["id"] if index["is_global"] else id)
                yield prefix + b"_i" + ordered_int(index["id"]) + b"\x03" + ordered_int(handle), b"0"

    def key_of(self, db, table):
        return hash_key(f"DB:{self.databases[db]['id']}", f"Table:{table['id']}")

    def drop_table(self, db: str, name: str):
        table = self.dropped[db, name] = self.tables.pop((db, name))
        self.change_schema({self.key_of(db, table): None}, DROP_TABLE, db, table, f"DROP TABLE {name}")

    def alter_table(self, db: str, name: str, type, query: str, queued=False, extra: str = "{}"):
        table = self.tables[db, name] = self.tables.get((db, name)) or self.dropped.pop((db, name))
        table.update(json.loads(extra))
        for index in table["index_info"] or []:
            index["state"] = PUBLIC
        self.change_schema({self.key_of(db, table): to_json(table)}, type, db, table, query, queued)
