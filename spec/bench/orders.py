"""usage: orders.py FOLDER ROWS

Replaces the files of a plain backup of one table with generated rows, in tables as TiKV writes them. The stand-in
cluster could not hold so many. The columns are in suites/rows.lua, and PYTHONPATH names spec/support/cluster.
"""

import hashlib
import json
import random
import struct
import sys
from pathlib import Path

import tables
from coding import combined_totals, ordered_int, totals, u64, versioned_key, write_record
from wire import pb

ROWS_PER_FILE = 400_000  # About one region.
NOTE_SIZE = 180

chance = random.Random(1)
WORDS = " ".join(chance.randbytes(chance.randint(1, 5)).hex() for _ in range(20_000)).encode()


def row(number):
    weight, = struct.unpack(">Q", struct.pack(">d", chance.randrange(100_000) / 1000))
    placed = (2026 * 13 + 1 + number % 12) << 46 | (1 + number % 28) << 41 | number % 24 << 36 | number % 60 << 30
    at = chance.randrange(len(WORDS) - NOTE_SIZE)
    values = [struct.pack("<i", number * 7), struct.pack(">BBIB", 11, 2, 1 << 31 | number % 9973, number % 97),
              struct.pack("<Q", placed), u64(weight | 1 << 63), WORDS[at:at + NOTE_SIZE]]
    ends = [sum(map(len, values[:count])) for count in range(1, 6)]
    return struct.pack("<BBHH5B5H", 128, 0, 5, 0, 2, 3, 4, 5, 6, *ends) + b"".join(values)


def main(folder, count):
    meta = pb.BackupMeta.FromString((folder / "backupmeta").read_bytes())
    schema = next(schema for schema in meta.schemas if b'"orders"' in schema.table)
    prefix = b"t" + ordered_int(json.loads(schema.table)["id"]) + b"_r"
    made, ts = [], meta.end_version
    for first in range(0, count, ROWS_PER_FILE):
        end = min(first + ROWS_PER_FILE, count)
        pairs = [(prefix + ordered_int(number), row(number)) for number in range(first, end)]
        entries = ((versioned_key(key, ts), write_record(ts - 1, value)) for key, value in pairs)
        name, content = f"{first}_write.sst", tables.build(entries, "kZSTD")
        (folder / name).write_bytes(content)
        made.append(pb.File(name=name, cf="write", size=len(content), sha256=hashlib.sha256(content).digest(),
                            start_key=pairs[0][0], end_key=prefix + ordered_int(end), end_version=ts, **totals(pairs)))
    schema.MergeFrom(type(schema)(**combined_totals(made)))
    del meta.files[:]
    meta.files.extend(made)
    (folder / "backupmeta").write_bytes(meta.SerializeToString())


main(Path(sys.argv[1]), int(sys.argv[2]))
