"""Writes tables with librocksdb, set up as TiKV does, and reads them with RocksDB's sst_dump."""

import ctypes
import ctypes.util
import functools
import os
import re
import subprocess
import tempfile
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

CODECS = {0: "kZSTD", 1: "kLZ4Compression", 2: "kSnappyCompression", 3: "kZSTD"}
OPTIONS = "compression=%s;block_based_table_factory={format_version=2;checksum=%s;filter_policy=bloomfilter:10:false}"

library = ctypes.CDLL(ctypes.util.find_library("rocksdb"))


def create(name, *arguments):
    function = getattr(library, f"rocksdb_{name}_create")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def checked(function, *arguments):
    error = c_char_p()
    function(*arguments, byref(error))
    if error.value:
        raise RuntimeError(error.value.decode())


@functools.cache
def writer_options(codec, checksum):
    options = create("options")
    text = (OPTIONS % (codec, checksum)).encode()
    checked(library.rocksdb_get_options_from_string, create("options"), text, options)
    return create("envoptions"), options


def build(entries, codec, checksum="kCRC32c"):
    """The bytes of a table of the entries, which must ascend."""
    writer = create("sstfilewriter", *writer_options(codec, checksum))
    with open(os.memfd_create("table"), "rb") as memory:
        try:
            checked(library.rocksdb_sstfilewriter_open, writer, b"/proc/self/fd/%d" % memory.fileno())
            for key, value in entries:
                checked(library.rocksdb_sstfilewriter_put, writer, key, c_size_t(len(key)), value, c_size_t(len(value)))
            checked(library.rocksdb_sstfilewriter_finish, writer)
        finally:
            library.rocksdb_sstfilewriter_destroy(writer)
        return memory.read()


def read(tables):
    """The entries of each table, given their bytes. Raises on damage, and on any entry but a put at sequence 0."""
    if not tables:
        return []
    with tempfile.TemporaryDirectory() as folder:
        for index, table in enumerate(tables):
            Path(folder, f"{index}.sst").write_bytes(table)
        command = ["sst_dump", f"--file={folder}", "--command=scan", "--output_hex", "--verify_checksum"]
        dump = subprocess.run(command, capture_output=True, text=True)
    if dump.returncode or dump.stderr:
        raise ValueError(f"RocksDB cannot read a table: {dump.stderr}")
    entries = [[] for _ in tables]
    for line in dump.stdout.splitlines():
        if opened := re.fullmatch(r"Process .*/(\d+)\.sst", line):
            current = entries[int(opened[1])]
        elif put := re.fullmatch(r"'(\w*)' seq:0, type:1 => (\w*)", line):
            current.append((bytes.fromhex(put[1]), bytes.fromhex(put[2])))
        elif line.startswith("'"):
            raise ValueError(f"an entry is not a put at sequence 0: {line}")
    return entries
