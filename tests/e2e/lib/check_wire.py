"""Has tshark and Scapy judge captures of our traffic. usage: check_wire.py IPV4-PCAP IPV6-PCAP"""

import subprocess
import sys

from scapy.contrib.roce import BTH
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

# The headers that follow the BTH, for each opcode that the traffic must hold.
HEADERS = {
    0: [],  # SEND first
    1: [],  # SEND middle
    2: [],  # SEND last
    4: [],  # SEND only
    6: ["reth"],  # WRITE first
    7: [],  # WRITE middle
    8: [],  # WRITE last
    10: ["reth"],  # WRITE only
    12: ["reth"],  # READ request
    13: ["aeth"],  # READ response first
    14: [],  # READ response middle
    15: ["aeth"],  # READ response last
    16: ["aeth"],  # READ response only
    17: ["aeth"],  # ACK
    18: ["aeth", "atomicacketh"],  # atomic ACK
    19: ["atomiceth"],  # compare and swap
    20: ["atomiceth"],  # fetch and add
    100: ["deth"],  # UD SEND only
}
HEADER_BYTES = {"reth": 16, "aeth": 4, "atomicacketh": 8, "atomiceth": 28, "deth": 8}
FIXED_BYTES = 8 + 12 + 4  # UDP, BTH and ICRC
# The traffic's messages are 1, 7, 333, 5001 and 9001 bytes long, cut at an MTU of 1024.
PAYLOADS = {0, 1, 7, 333, 5001 % 1024, 9001 % 1024, 1024}
# perftest's payloads are random, so now and then tshark would take one for the start of these.
PAYLOAD_PROTOCOLS = "smc smb_direct rpcordma nvme-rdma lnet iser infiniband_sdp fcoib".split()
PAYLOAD_HEURISTICS = ["eth_over_ib", "mellanox_eoib"]


def check(condition, complaint):
    if not condition:
        sys.exit(f"FAIL: {complaint}")


def dissect(path):
    fields = ["frame.number", "frame.protocols", "udp.length"]
    fields += [f"infiniband.{name}" for name in ["bth.opcode", "bth.padcnt", *HEADER_BYTES]]
    command = ["tshark", "-r", path, "-Y", "udp.dstport != 9", "-T", "fields"]
    command += [f"--disable-protocol={name}" for name in PAYLOAD_PROTOCOLS]
    command += [f"--disable-heuristic={name}" for name in PAYLOAD_HEURISTICS]
    command += [f"-e{field}" for field in fields]
    for line in subprocess.check_output(command, text=True).splitlines():
        yield dict(zip(fields, line.split("\t")))


def check_headers(path, network):
    opcodes, payloads = set(), set()
    for frame in dissect(path):
        protocols = frame["frame.protocols"]
        check(protocols.startswith(f"eth:ethertype:{network}:udp:infiniband"), frame)
        check("malformed" not in protocols, frame)
        opcode = int(frame["infiniband.bth.opcode"])
        headers = [name for name in HEADER_BYTES if frame[f"infiniband.{name}"]]
        check(headers == HEADERS.get(opcode), f"wrong headers: {frame}")
        padded = int(frame["udp.length"]) - FIXED_BYTES - sum(HEADER_BYTES[h] for h in headers)
        check(padded % 4 == 0, f"not padded: {frame}")
        opcodes.add(opcode)
        payloads.add(padded - int(frame["infiniband.bth.padcnt"]))
    check(opcodes == set(HEADERS), f"{path} lacks opcodes {set(HEADERS) - opcodes}")
    check(payloads == PAYLOADS, f"{path} has payloads of {sorted(payloads)} bytes")
    print(f"tshark decodes {len(opcodes)} opcodes over {network}")


def check_icrc(path):
    count = 0
    for number, (data, _) in enumerate(RawPcapReader(path), 1):
        frame = Ether(data)
        if frame[UDP].dport == 4791:
            icrc = frame[BTH].compute_icrc(b"")
            check(icrc == data[-4:], f"frame {number}: ICRC {data[-4:].hex()}, not {icrc.hex()}")
            count += 1
    check(count, "there is no RoCEv2 frame")
    print(f"Scapy computes the same ICRC for {count} frames")


if __name__ == "__main__":
    check_headers(sys.argv[1], "ip")
    check_headers(sys.argv[2], "ipv6")
    check_icrc(sys.argv[1])
