"""Writes an Ethernet capture in the forms that mirrors, merges and compressors give it.

usage: forms.py CAPTURE FOLDER, to seed the fuzzer
"""

import gzip
import heapq
import struct
import subprocess
import sys
import zlib
from pathlib import Path

ETHERNET, RAW_IP, COOKED_V1, COOKED_V2 = 1, 101, 113, 276
SECOND = 10**9


def load(path):
    """Returns (nanoseconds, frame) pairs, or None unless it is little-endian pcap of Ethernet."""
    data, frames, at = Path(path).read_bytes(), [], 24
    magic, link = struct.unpack_from("<I16xI", data)
    unit = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}.get(magic)
    if not unit or link != ETHERNET:
        return None
    while at < len(data):
        seconds, part, length = struct.unpack_from("<III", data, at)
        frames.append((seconds * SECOND + part * unit, data[at + 16 :][:length]))
        at += 16 + length
    return frames


def pcap(frames, link=ETHERNET):
    records = (struct.pack("<4I", *divmod(t, SECOND), len(f), len(f)) + f for t, f in frames)
    return struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 1 << 18, link) + b"".join(records)


def section(frames, links, order="<"):
    """Frames are (time, interface, frame). Each interface has its own clock and snap length."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        length = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + length + body + length

    origin = frames[0][0] // SECOND - 1 if frames else 0
    data = block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))
    for index, link in enumerate(links):
        options = struct.pack(order + "HHB3xHHq", 9, 1, 9 + index, 14, 8, origin)
        data += block(1, struct.pack(order + "HHI", link, 0, 70000 + index) + options)
    for time, index, frame in frames:
        ticks = divmod((time - origin * SECOND) * 10**index, 1 << 32)
        data += block(6, struct.pack(order + "5I", index, *ticks, len(frame), len(frame)) + frame)
    return data + block(5, bytes(12))


def ipv4(protocol, body):
    header = struct.pack(">BBHIBBH", 0x45, 0, 20 + len(body), 0, 9, protocol, 0)
    return bytes(12) + b"\x08\x00" + header + bytes([192, 0, 2, 8, 192, 0, 2, 9]) + body


def ipv6(protocol, body):
    header = struct.pack(">IHBB", 6 << 28, 8 + len(body), 60, 9) + bytes(range(32))
    return bytes(12) + b"\x86\xdd" + header + bytes([protocol]) + bytes(7) + body


def gre(flags, kind, body, ip=ipv4):
    return ip(47, struct.pack(">HH", flags, kind) + bytes(4 * bin(flags).count("1")) + body)


def udp(port, body, ip=ipv4):
    return ip(17, struct.pack(">4H", 999, port, 8 + len(body), 0) + body)


def vxlan(frame, ip=ipv4):
    return udp(4789, b"\x08\0\0\0\0\0\x07\0" + frame, ip)


def erspan3(frame, egress=0):
    return gre(0x1000, 0x22EB, b"\x20" + bytes(10) + bytes([1 | egress << 3]) + bytes(8) + frame)


def vlan(frame):
    return frame[:12] + b"\x81\x00\x60\x05" + frame[12:]


def cooked(frame, index):
    return frame[12:14] + struct.pack(">HIHBB8s", 0, index, 1, 0, 6, frame[6:12]) + frame[14:]


def routed(frame):
    ttl = {b"\x08\x00": 22, b"\x86\xdd": 21}.get(frame[12:14])
    hop = frame[:ttl] + bytes([(frame[ttl] - 1) % 256]) + frame[ttl + 1 :] if ttl else frame
    return b"\x02" * 12 + hop[12:]


WRAPPINGS = {
    "erspan1": lambda f: gre(0, 0x88BE, f),
    "erspan2-vlans": lambda f: vlan(gre(0x1000, 0x88BE, b"\x10" + bytes(7) + vlan(f))),
    "erspan3-fcs": lambda f: erspan3(f + struct.pack("<I", zlib.crc32(f))),
    "gre-options-ipv6": lambda f: gre(0xB000, 0x6558, f, ipv6),
    "gre-ip": lambda f: gre(0x2000, int.from_bytes(f[12:14], "big"), f[14:]),
    "vxlan-in-erspan": lambda f: erspan3(vxlan(vxlan(f), ipv6)),
    "geneve": lambda f: udp(6081, b"\x01\0\x65\x58" + bytes(8) + f),
    "mpls": lambda f: bytes(12) + b"\x88\x47\0\x01\0\x09\0\x02\x01\x09" + f[14:],
    "pseudowire": lambda f: bytes(12) + b"\x88\x47\0\x02\x01\x09" + bytes(4) + f,
}


def twice(frames, first, second, lag):
    both = [(t, first(f)) for t, f in frames], [(t + lag, second(f)) for t, f in frames]
    return list(heapq.merge(*both, key=lambda pair: pair[0]))


def compress(program, data):
    return subprocess.run([program, "-c"], input=data, capture_output=True, check=True).stdout


def forms(frames):
    """Yields each form's name and bytes."""
    for name, wrap in WRAPPINGS.items():
        yield name, pcap([(time, wrap(frame)) for time, frame in frames])
    plain, half = pcap(frames), len(frames) // 2
    yield "gzip", gzip.compress(plain[:99]) + gzip.compress(plain[99:])
    yield "zstd", compress("zstd", plain)
    yield "lz4", compress("lz4", plain)
    mixed = [(t, len(f) // 4 % 2, cooked(f, 1) if len(f) // 4 % 2 else f) for t, f in frames]
    links = ETHERNET, COOKED_V2
    yield "sections", section(mixed[:half], links) + section(mixed[half:], links, ">")
    yield "bond", pcap(twice(frames, lambda f: cooked(f, 2), lambda f: cooked(f, 3), 9), COOKED_V2)
    yield "mirror-both-ways", pcap(twice(frames, erspan3, lambda f: erspan3(f, 1), 20000))
    yield "mirror-unmarked", pcap(twice(frames, bytes, bytes, 1))
    yield "routed", pcap(twice(frames, bytes, routed, 3 * SECOND))
    ends = twice(frames, lambda f: (0, f), lambda f: (1, cooked(f, 1)), 5000000)
    yield "two-ends", section([(time, *seen) for time, seen in ends], links)
    # Of three frames, one is seen at the first point, one at the second and one at both.
    unique = len({frame for _, frame in frames}) == len(frames)
    gaps = [
        (time, point, frame)
        for number, (time, frame) in enumerate(frames)
        for point in (0, 1)
        if not unique or number % 3 != point
    ]
    yield "gaps", section(gaps, (ETHERNET, ETHERNET))


if __name__ == "__main__":
    for name, data in forms(load(sys.argv[1])):
        (Path(sys.argv[2]) / f"form-{name}").write_bytes(data)
