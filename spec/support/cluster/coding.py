"""How TiKV and BR encode keys, values and totals. A range is [start, end), and an empty end is no bound."""

import ctypes

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

V1, V1TTL, V2 = range(3)
API_VERSIONS = {"v1": V1, "v1ttl": V1TTL, "v2": V2}
LONGEST_INLINE_VALUE = 255
LOGICAL_BITS = 18
U64 = 2**64 - 1

lzma_crc64 = ctypes.CDLL("liblzma.so.5").lzma_crc64
lzma_crc64.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
lzma_crc64.restype = ctypes.c_uint64


def u64(number):
    return number.to_bytes(8, "big")


def ordered_int(number):
    return u64(number + 2**63)


def descending(ts):
    return u64(U64 - ts)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def take_varint(data):
    length = next(index for index, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * index for index, byte in enumerate(data[:length])), data[length:]


def comparable(key):
    groups = (key[at:at + 8] for at in range(0, len(key) + 1, 8))
    return b"".join(group.ljust(8, b"\0") + bytes([247 + len(group)]) for group in groups)


def from_comparable(encoded):
    key = b"".join(encoded[at:at + 8] for at in range(0, len(encoded), 9))
    key = key[:len(key) - (255 - encoded[-1])] if encoded else key
    if comparable(key) != encoded:
        raise ValueError(f"{encoded.hex()} is not memcomparable")
    return key


def versioned_key(key, ts):
    return b"z" + comparable(key) + descending(ts)


def from_versioned_key(stored):
    return from_comparable(stored[1:-8]), U64 - int.from_bytes(stored[-8:], "big")


def keyspace_prefix(keyspace):
    return b"r" + keyspace.to_bytes(3, "big")


def in_keyspace(keyspace, start, end):
    return keyspace_prefix(keyspace) + start, keyspace_prefix(keyspace) + end if end else keyspace_prefix(keyspace + 1)


def raw_entry(api, key, value, expiry, ts):
    if api == V2:
        return versioned_key(key, ts), value + (u64(expiry) + b"\1" if expiry else b"\0")
    return b"z" + key, value + (u64(expiry) if api == V1TTL else b"")


def from_raw_entry(api, stored_key, stored):
    """Gives the key, the value and the expiry."""
    key = from_versioned_key(stored_key)[0] if api == V2 else stored_key[1:]
    expires = api == V1TTL or api == V2 and stored[-1] & 1
    stored = stored[:-1] if api == V2 else stored
    return (key, stored[:-8], int.from_bytes(stored[-8:], "big")) if expires else (key, stored, 0)


def is_long(value):
    return value is not None and len(value) > LONGEST_INLINE_VALUE


def write_record(start_ts, value):
    """A value of None makes a delete."""
    inline = b"" if value is None or is_long(value) else b"v" + bytes([len(value)]) + value
    return (b"D" if value is None else b"P") + varint(start_ts) + inline


def within(key, start, end):
    return start <= key and (not end or key < end)


def earlier_end(first, second):
    return min(first, second) if first and second else first or second


def totals(pairs):
    """The totals of key and value pairs, by the names that File and Schema give them."""
    crc = count = size = 0
    for key, value in pairs:
        joined = key + (value or b"")
        crc, count, size = crc ^ lzma_crc64(joined, len(joined), 0), count + 1, size + len(joined)
    return {"crc64xor": crc, "total_kvs": count, "total_bytes": size}


def combined_totals(files):
    crc = count = size = 0
    for file in files:
        crc, count, size = crc ^ file.crc64xor, count + file.total_kvs, size + file.total_bytes
    return {"crc64xor": crc, "total_kvs": count, "total_bytes": size}


def crypt(key, iv, data):
    """AES-CTR, which is its own inverse. Without a key the data stays as it is."""
    return Cipher(algorithms.AES(key), modes.CTR(iv)).encryptor().update(data) if key else data
