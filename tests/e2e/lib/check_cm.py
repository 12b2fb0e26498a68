"""Has tshark judge our CM messages. usage: check_cm.py HARDWARE-PCAP-OR-EMPTY OUR-PCAP...

Our captures are of a client at 192.0.2.2 and a server at 192.0.2.1, on a 1500-byte veth.
"""

import subprocess
import sys
from xml.etree import ElementTree

REQ, MRA, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP = range(0x10, 0x19)
READ_REQUEST = 12  # the RC opcodes below it are SENDs and WRITEs
NAMES = {
    REQ: "ConnectRequest",
    MRA: "MsgRcptAck",
    REJ: "ConnectReject",
    REP: "ConnectReply",
    RTU: "ReadyToUse",
    DREQ: "DisconnectRequest",
    DREP: "DisconnectReply",
    SIDR_REQ: "ServiceIDResReq",
    SIDR_REP: "ServiceIDResReqResp",
}

# What is the same whatever the program and the connection. Hardware is held to this too.
ENVELOPE = {
    "udp.dstport": 4791,
    "udp.length": 288,
    "ip.flags.df": 1,
    "bth.opcode": 100,
    "bth.p_key": 0xFFFF,
    "bth.destqp": 1,
    "bth.a": 0,
    "bth.m": 1,
    "deth.q_key": 0x80010000,
    "deth.srcqp": 1,
    "mad.baseversion": 1,
    "mad.mgmtclass": 7,
    "mad.classversion": 2,
    "mad.method": 3,
    "mad.status": 0,
    "mad.attributemodifier": 0,
}
CONSTANTS = {
    REQ: {
        "cm.req.serviceid.protocol": 6,
        "cm.req.localqkey": 0,
        "cm.req.transpsvctype": 0,
        "cm.req.pkey": 0xFFFF,
        "cm.req.pppmtu": 3,
        "cm.req.maxcmretr": 15,
        "cm.req.prim_locallid": 0xFFFF,
        "cm.req.prim_remotelid": 0xFFFF,
        "cm.req.prim_hoplim": 64,
        "cm.req.ip_cm.majv": 0,
        "cm.req.ip_cm.ipv": 4,
    },
    REP: {"cm.rep.localqkey": 0, "cm.rep.failoveracc": 0},
    REJ: {"cm.rej.msgrej": 0, "cm.rej.reason": 8},
}

# Every other field of a CM message must be what hardware's is.
IDENTIFIERS = """req rep localcommid remotecommid localcaguid localqpn remoteqpneecn startpsn
    serviceid dport sport ip_cm sip4 dip4 prim_localgid_ipv4 prim_remotegid_ipv4 prim_flowlabel"""
PROGRAMS_CHOICE = "responderres respres initdepth retrcount rnrretrcount e2eflowctrl private"
DEVICES_CHOICE = "remoteresptout localresptout prim_localacktout tgtackdelay"
MAY_DIFFER = set(f"{IDENTIFIERS} {PROGRAMS_CHOICE} {DEVICES_CHOICE}".split())


def check(condition, complaint):
    if not condition:
        sys.exit(f"FAIL: {complaint}")


def number_or_text(text):
    try:
        return int(text, 0)
    except ValueError:
        return text


def dissect(path):
    """Yields each RoCE frame as a dictionary of tshark's fields."""
    pdml = subprocess.check_output(["tshark", "-r", path, "-Y", "infiniband", "-T", "pdml"])
    for packet in ElementTree.fromstring(pdml):
        frame = {
            field.get("name").removeprefix("infiniband."): number_or_text(field.get("show", ""))
            for field in packet.iter("field")
        }
        frame["kind"] = frame.get("mad.attributeid")
        frame["malformed"] = any(p.get("name") == "_ws.malformed" for p in packet.iter("proto"))
        yield frame


def expect_fields(frame, wanted):
    for name, value in wanted.items():
        found = frame.get(name)
        check(found == value, f"frame {frame['frame.number']}: {name} is {found}, not {value}")


def find(frames, wanted):
    matches = (f for f in frames if all(f.get(name) == value for name, value in wanted.items()))
    return next(matches, None) or check(False, f"no frame has {wanted}")


def check_request(req):
    expect_fields(req, {"cm.req.prim_localgid_ipv4": req["ip.src"]})
    expect_fields(req, {"cm.req.prim_remotegid_ipv4": req["ip.dst"]})
    expect_fields(req, {"cm.req.ip_cm.sip4": req["ip.src"], "cm.req.ip_cm.dip4": req["ip.dst"]})
    check(req["cm.req.localcaguid"] and req["cm.req.ip_cm.sport"], f"a zero in {req}")


def check_connection(frames, rep):
    """The messages of one connection name each other, and the QPs and PSNs that the data uses."""
    active, passive = rep["cm.rep.remotecommid"], rep["cm.rep"]
    req = find(frames, {"cm.req": active})
    rtu = find(frames, {"cm.rtu.localcommid": active, "cm.rtu.remotecommid": passive})
    for message in rep, rtu:
        expect_fields(message, {"mad.transactionid": req["mad.transactionid"]})
    # An earlier connection may have had the same QP numbers.
    requests = [f for f in frames[frames.index(req) :] if f["bth.opcode"] <= READ_REQUEST]
    for message, prefix in (req, "cm.req"), (rep, "cm.rep"):
        route = {"ip.dst": message["ip.src"], "bth.destqp": message[f"{prefix}.localqpn"]}
        first = find(requests, route)
        expect_fields(first, {"bth.psn": message[f"{prefix}.startpsn"]})


def check_disconnection(frames, drep):
    asker, answerer = drep["cm.drsp.remotecommid"], drep["cm.drsp.localcommid"]
    dreq = find(frames, {"cm.dreq.localcommid": asker, "cm.dreq.remotecommid": answerer})
    expect_fields(drep, {"mad.transactionid": dreq["mad.transactionid"]})
    qpn = dreq["cm.req.remoteqpneecn"]
    find(frames, {"ip.dst": dreq["ip.dst"], "bth.destqp": qpn})


def check_capture(path):
    """Returns the CM messages."""
    frames = list(dissect(path))
    messages = [frame for frame in frames if frame["bth.destqp"] == 1]
    for message in messages:
        kind = message["kind"]
        expect_fields(message, ENVELOPE | CONSTANTS.get(kind, {}) | {"malformed": False})
        if kind == REQ:
            check_request(message)
        elif kind == REP:
            check_connection(frames, message)
        elif kind == DREP:
            check_disconnection(frames, message)
        elif kind in (MRA, REJ, SIDR_REP):
            asked = SIDR_REQ if kind == SIDR_REP else REQ
            find(messages, {"kind": asked, "mad.transactionid": message["mad.transactionid"]})
    return messages


def check_names(path):
    summaries = subprocess.check_output(["tshark", "-r", path], text=True)
    for name in NAMES.values():
        check(f"CM: {name}\n" in summaries, f"tshark finds no {name} in {path}")


def compare(ours, hardware):
    compared = set()
    for theirs in hardware:
        wanted = {
            name: value
            for name, value in theirs.items()
            if name.startswith("cm.") and name.rpartition(".")[2] not in MAY_DIFFER
        }
        compared |= set(wanted)
        for message in ours:
            if message["kind"] == theirs["kind"]:
                expect_fields(message, wanted)
    check(compared, "the hardware capture has no CM message")
    print(f"{len(compared)} more fields are the same as hardware's")


if __name__ == "__main__":
    hardware = check_capture(sys.argv[1]) if sys.argv[1] else None
    for path in sys.argv[2:]:
        check_names(path)
        ours = check_capture(path)
        print(f"tshark decodes {len(ours)} CM messages of {len(NAMES)} kinds in {path}")
        if hardware is not None:
            compare(ours, hardware)
