"""Sums up a capture from `uroce run --pcap`.

    opcodes.py FILE

prints a line "NAME PACKETS BYTES" for each kind of packet, such as "RC_WRITE 32 131072". A kind
takes in an operation's First, Middle, Last and Only packets. BYTES counts what lies between the
BTH and the ICRC. Management datagrams, which go to QP 1, are "CM". tshark would do, but takes
longer to start than most programs take to run.
"""

import struct
import sys
from collections import Counter
from typing import Iterator

FILE_HEADER, RECORD_HEADER, ETHERNET, UDP, BTH, ICRC = 24, 16, 14, 8, 12, 4
IP_HEADER = {4: 20, 6: 40}
TRANSPORTS = {0: "RC", 1: "UC", 3: "UD", 5: "XRC"}
OPERATIONS = (["SEND"] * 6 + ["WRITE"] * 6 + ["READ"] + ["READ_RESPONSE"] * 4) + [
    "ACK",
    "ATOMIC_ACK",
    "ATOMIC",
    "ATOMIC",
]


def packets(capture: bytes) -> Iterator[bytes]:
    at = FILE_HEADER
    while at < len(capture):
        (length,) = struct.unpack_from("=8xI", capture, at)
        ip = at + RECORD_HEADER + ETHERNET
        bth = ip + IP_HEADER[capture[ip] >> 4] + UDP
        at += RECORD_HEADER + length
        yield capture[bth:at]


def kind(packet: bytes) -> str:
    transport, operation = divmod(packet[0], 32)
    if int.from_bytes(packet[5:8], "big") == 1:
        return "CM"
    if transport not in TRANSPORTS or operation >= len(OPERATIONS):
        return f"OPCODE_{packet[0]}"
    return f"{TRANSPORTS[transport]}_{OPERATIONS[operation]}"


def main() -> None:
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    with open(sys.argv[1], "rb") as file:
        for packet in packets(file.read()):
            counts[kind(packet)] += 1
            sizes[kind(packet)] += len(packet) - BTH - ICRC
    for name in sorted(counts):
        print(name, counts[name], sizes[name])


if __name__ == "__main__":
    main()
