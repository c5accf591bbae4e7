"""A hasher and readers that follow docs/formats.md, and use nothing of the library."""

import datetime
import hashlib
import io
import itertools
import json
import math
import struct
import uuid
import zlib
from decimal import Decimal
from fractions import Fraction

MASK, EXACT = 2**64 - 1, 2**63 - 1
EPOCH = datetime.datetime(1970, 1, 1)


def word(data):
    return int.from_bytes(data, "little")


def murmur(data, seed):
    def rotate(x, bits):
        return ((x & MASK) << bits | (x & MASK) >> 64 - bits) & MASK

    def finish(x):
        for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
            x = (x ^ x >> 33) * factor & MASK
        return x ^ x >> 33

    c1, c2, h1, h2 = 0x87C37B91114253D5, 0x4CF5AD432745937F, seed, seed
    for start in range(0, len(data), 16):
        block = data[start : start + 16]
        h1 ^= rotate(word(block[:8]) * c1, 31) * c2 & MASK
        if len(block) == 16:
            h1 = (rotate(h1, 27) + h2) * 5 + 0x52DCE729 & MASK
        h2 ^= rotate(word(block[8:]) * c2, 33) * c1 & MASK
        if len(block) == 16:
            h2 = (rotate(h2, 31) + h1) * 5 + 0x38495AB5 & MASK
    h1, h2 = h1 ^ len(data), h2 ^ len(data)
    return finish(h1 + h2 & MASK) + finish(h1 + 2 * h2 & MASK) & MASK


def number_layout(number):
    if number in (math.inf, -math.inf):
        return struct.pack("<d", number), 0
    value = Fraction(number)
    if value.denominator == 1 and -(2**63) <= value < 2**63:
        return struct.pack("<q", int(value)), 0
    if abs(value) < 2**1024 - 2**970 and Fraction(float(value)) == value:
        return struct.pack("<d", value), 0
    a, b = (next(n for n in itertools.count() if value.denominator % p ** (n + 1)) for p in (2, 5))
    if -(2**127) <= value * 10 ** max(a, b) < 2**127:
        return abs(value.numerator).to_bytes(16, "little"), word(b"bsk-deci") ^ (a * 2**32 + b * 2 + (value < 0))
    return f"{value.numerator:x}/{value.denominator:x}".encode(), word(b"bsk-long")


def layout(item):
    """The bytes, the domain and the kind of a simple item."""
    if isinstance(item, str | bytes):
        return item.encode("utf-8", "surrogatepass") if isinstance(item, str) else item, 0, "text"
    if isinstance(item, datetime.datetime):
        since = item - EPOCH.replace(tzinfo=item.tzinfo and datetime.UTC)
        data = struct.pack("<qQ", since.days * 86_400 + since.seconds, since.microseconds * 1000)
        return (data, word(b"bsk-inst"), "instant") if item.tzinfo else (data, word(b"bsk-wall"), "datetime")
    if isinstance(item, datetime.date):
        return struct.pack("<q", (item - EPOCH.date()).days), word(b"bsk-date"), "date"
    if isinstance(item, datetime.time):
        seconds = 3600 * item.hour + 60 * item.minute + item.second
        return struct.pack("<qQ", seconds, item.microsecond * 1000), word(b"bsk-time"), "time"
    if isinstance(item, datetime.timedelta):
        data = struct.pack("<qQ", item.days * 86_400 + item.seconds, item.microseconds * 1000)
        return data, word(b"bsk-span"), "duration"
    if isinstance(item, uuid.UUID):
        return item.bytes, word(b"bsk-uuid"), "uuid"
    return *number_layout(item), "number"


def item_hash(item, seed=9001):
    if item is None:
        return word(b"bsk-null")
    if not isinstance(item, tuple):
        data, domain, _ = layout(item)
        return murmur(data, seed ^ domain)
    h = len(item) or murmur(bytes(8), seed ^ word(b"bsk-part"))
    for part in item:
        h = murmur(struct.pack("<QQ", h, item_hash(part, seed)), seed ^ word(b"bsk-part"))
    return h


def labels(item):
    if not isinstance(item, tuple):
        return set() if item is None else {layout(item)[2]}
    n = len(item)
    return {f"{n} parts"} | {f"{i}/{n} {label}" for i, part in enumerate(item, 1) for label in labels(part)}


def split(seed, i):
    z = seed + i * 0x9E3779B97F4A7C15 & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def mix(h, seed, first=1):
    a, b, c = (split(seed, first + i) for i in range(3))
    return ((a + (h >> 32)) * (b + (h & 0xFFFFFFFF)) + c & MASK) >> 32


def kmv_entry(item, seed, pairwise):
    h = item_hash(item, seed)
    return (mix(h, seed) << 32 | mix(h, seed, 4) if pairwise else h) >> 1 or 1


def seed_hash(seed, pairwise):
    plain = murmur(struct.pack("<Q", seed), 0) & 0xFFFF
    return plain % 65535 + 1 if pairwise else plain


def read_kmv(data):
    """The entries, theta and the seed hash."""
    words, version, _, bits, count_size, _, its_seed_hash = struct.unpack_from("<6BH", data)
    body = io.BytesIO(data[8 * words :])
    if version == 3:
        entries = numbers(body, len(data) // 8 - words, 8)
        assert words == 1 or len(entries) == word(data[8:12])
        return entries, word(data[16:24]) if words == 3 else EXACT, its_seed_hash
    count, stream = word(body.read(count_size)), "".join(f"{byte:08b}" for byte in body.read())
    gaps = (int(stream[i * bits : (i + 1) * bits], 2) for i in range(count))
    return list(itertools.accumulate(gaps)), word(data[8:16]) if words == 2 else EXACT, its_seed_hash


def numbers(body, count, size):
    return [word(body.read(size)) for _ in range(count)]


def open_frame(data, magic, *field_sizes):
    assert (data[:4], word(data[5:9]), word(data[-4:])) == (magic, len(data), zlib.crc32(data[:-4]))
    assert data[4] == 1 or (magic, data[4]) == (b"BSCM", 2)
    body = io.BytesIO(data[9:-4])
    return body, [word(body.read(size)) for size in field_sizes]


class CountMin:
    def __init__(self, data):
        body, fields = open_frame(data, b"BSCM", 1, 1, 1, 4, 4, 8, 4)
        flags, size, depth, self.width, entries, self.total, kinds_length = fields
        seeds = numbers(body, depth if flags & 1 else 1, 8)
        self.row_seeds = seeds if flags & 1 else [split(seeds[0], i + 1) for i in range(depth)]
        self.fingerprint = body.read(8 if flags & 2 else 0)
        self.decimals = word(body.read(data[4] - 1))
        self.kinds = body.read(kinds_length).decode()
        self.weights = dict(zip(numbers(body, entries, 8), numbers(body, entries, size), strict=True))
        self.table = [numbers(body, self.width, size) for _ in range(depth if flags & 4 else 0)]
        assert not body.read()

    def query(self, item):
        h = item_hash(item)
        if not self.table:
            return self.weights.get(h, 0)
        return min(row[mix(h, r) * self.width >> 32] for row, r in zip(self.table, self.row_seeds, strict=True))


class KmvSum:
    def __init__(self, data):
        body, fields = open_frame(data, b"BSKS", 1, 1, 1, 4, 8, 4, 8, 8, 8, 4)
        flags, self.decimals, size, self.k, seed, entries, self.theta, gains, losses, kinds_length = fields
        self.seed_hash = seed_hash(seed, False) if self.k else seed
        self.total = None if flags & 3 else gains - losses
        self.rest = struct.unpack("<4d", body.read(32)) if flags & 4 else None
        self.kinds = body.read(kinds_length).decode()
        self.sums = {h: int.from_bytes(body.read(size), "little", signed=size == 8) for h in numbers(body, entries, 8)}
        assert not body.read()


def fingerprint(column, row_seeds, width):
    columns = (column(r, split(0, i), width) for r in row_seeds for i in range(1, 129))
    return hashlib.sha256(b"".join(struct.pack("<I", c) for c in columns)).digest()[:8]


def literal(value):
    if isinstance(value, list):
        return tuple(map(literal, value))
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag in ("datetime", "instant"):
        zone = datetime.UTC if tag == "instant" else None
        return EPOCH.replace(tzinfo=zone) + datetime.timedelta(microseconds=content // 1000)
    if tag in ("time", "duration"):
        duration = datetime.timedelta(microseconds=content // 1000)
        return (EPOCH + duration).time() if tag == "time" else duration
    if tag == "date":
        return EPOCH.date() + datetime.timedelta(content)
    readers = {"float": float, "decimal": Decimal, "bytes": bytes.fromhex, "uuid": uuid.UUID}
    return int(content, 16) if tag == "int" else readers[tag](content)


def read_top_items(data):
    """The capacity, the threshold, and each candidate with the least and the most that it weighs."""
    body, (size, capacity, candidates, threshold, *lengths) = open_frame(data, b"BSTI", 1, 4, 4, 8, 4, 4)
    seen, counts = numbers(body, candidates, size), numbers(body, candidates, size)
    items = literal(json.loads(body.read(lengths[0]).decode("utf-8", "surrogatepass")))
    table = CountMin(body.read(lengths[1]))
    assert list(items) == sorted(items, key=item_hash)
    rows = zip(items, seen, counts, strict=True)
    return capacity, threshold, {item: (low, min(count + threshold, table.query(item))) for item, low, count in rows}
