#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""seeds.py TARGET FOLDER: writes well-formed inputs, from which a target's fuzzing starts."""
import pathlib
import random
import struct
import sys

TOP = pathlib.Path(__file__).resolve().parents[2]
O2IB_NET = 5 << 48
PORT_NID, PEER_NID = O2IB_NET | 0xc0000201, O2IB_NET | 0xc0000202
PORT_INCARNATION = 7
ACK, PUT, GET, REPLY = range(4)
ORDERS = "<>"


def lnet(kind, payload=0, portal=10, match_bits=1):
    rest = (struct.pack("<IIII", portal, 0, 8192, 0) if kind == GET else
            struct.pack("<QII", 8, portal, 0))
    return struct.pack("<QQIIIIQQQ", PORT_NID, PEER_NID, 12345, 12345, kind, payload, 1, 1,
                       match_bits) + rest


def message(order, kind, body=b"", credits=0):
    return struct.pack(order + "IHBBIIQQQQ", 0x0be91b91, 0x12, kind, credits, 48 + len(body), 0,
                       PEER_NID, 1, PORT_NID, 0 if kind == 0xc0 else PORT_INCARNATION) + body


def connects(order):
    limits = struct.pack(order + "HHI", 8, 257, 4096)
    return [message(order, kind, limits, flags) for kind in (0xc0, 0xc1) for flags in (0, 5)]


def traffic(order):
    cookie = struct.pack(order + "Q", 1)
    sink = struct.pack(order + "IIIQIQ", 1, 2, 4096, 4096, 4096, 8192)
    return [
        message(order, 0xd0),
        *(message(order, 0xd1, lnet(kind)) for kind in (ACK, GET)),
        *(message(order, 0xd1, lnet(kind, 8) + bytes(8)) for kind in (PUT, REPLY)),
        message(order, 0xd1, lnet(PUT, 160, 50, 11) + bytes(160)),
        message(order, 0xd1, lnet(GET, 0, 0, 1 << 63)),
        *(message(order, 0xd2, lnet(kind, 8192) + cookie) for kind in (PUT, REPLY)),
        message(order, 0xd4, cookie + cookie + sink),
        message(order, 0xd6, lnet(GET) + cookie + sink),
        *(message(order, kind, cookie + bytes(4)) for kind in (0xd3, 0xd5, 0xd7)),
    ]


def o2ib():
    return [seed for order in ORDERS for seed in connects(order) + traffic(order)]


def pack():
    def record(kind, length):
        handle = struct.pack("<QQ", 1, 1) if kind else b""
        return struct.pack("<QQHBBI", 1, 8, length, 10, kind, 0) + handle + bytes(length)

    bodies = {0xe0: record(0, 8) + record(1, 16) + record(2, 0), 0xe1: record(3, 0) + record(4, 8)}
    return [struct.pack("<IHBB", 0x6b70326f, 8 + len(body), kind, 0) + body
            for kind, body in bodies.items()]


def ping():
    return [struct.pack(order + "IIII" + "QII" * 2, 0x70696e67, 0x1e, 12345, 2, 9 << 48, 1, 0,
                        PEER_NID, 0x15aac0de, 0) for order in ORDERS]


def rpcs(order):
    """Selftest requests, by service: the type, then the layout and values of the body."""
    session = (PEER_NID, 1)
    requests = {
        1: (0, "QQI", *session, 1),
        0: (10, "QQI", *session, 0),
        4: (8, "QQQQIIIBBIHHII", 2, *session, 1, 11, 2, 1, 1, 0, 1, 2, 3, 4096, 0),
        3: (4, "QQQIII", *session, 1, 1, 0, 0),
        5: (6, "QQI", *session, 0),
        11: (12, "QIII", 2, 2, 4096, 3),
        12: (14, "IIQQ", 0xbabeface, 1, 0, 0),
        2: (2, "QQ", *session),
    }
    return {service: struct.pack(f"{order}IIIQIQ{layout}", 0xeeb0f00d, 1, kind, 0, 1, 1,
                                 *values).ljust(160, b"\0")
            for service, (kind, layout, *values) in requests.items()}


def selftest():
    return [seed for order in ORDERS for seed in rpcs(order).values()]


def private_data():
    rejects = [struct.pack(order + "IHBBQHHI", 0x0be91b91, 0x12, reason, 0, 1, 4, 16, 4096)
               for order in ORDERS for reason in range(1, 10)]
    return rejects + connects("<") + connects(">")


def port():
    """Scripts, in the form that port.c describes."""
    dials, answers, sends, echoes, writes, hangs_up, puts, gets, pings, _, _, waits = range(12)

    def line(action, argument=0, value=0):
        data = value if isinstance(value, bytes) else b""
        return struct.pack("=BBH", action, argument, len(data) if data else value) + data

    def echo(kind, body):
        return line(echoes, 0, message("<", kind, body))

    cookie, sink = bytes(8), struct.pack("<IIIQ", 0, 1, 8192, 0)
    landed = line(writes, 0, 8192)
    done = cookie + struct.pack("<i", 8192)
    plain = [
        line(puts, 1, 8192) + echo(0xd4, cookie * 2 + sink) + echo(0xd1, lnet(ACK)),
        line(gets, 0, 8192) + landed + echo(0xd7, done),
        line(gets, 0, 8) + echo(0xd1, lnet(REPLY, 8) + bytes(8)),
        line(pings) + echo(0xd1, lnet(REPLY, 48) + ping()[0]),
        echo(0xd2, lnet(PUT, 8192) + cookie) + landed + echo(0xd5, done),
        echo(0xd6, lnet(GET) + cookie + sink) + line(hangs_up) + line(waits, 0, 6000),
        b"".join(line(sends, 0, message("<", 0xd1, lnet(PUT, 160, 51 - (service > 10), service) +
                                        rpc)) for service, rpc in rpcs("<").items()),
        *(line(sends, 0, seed) for seed in traffic("<")),
    ]
    packed = [line(gets, 0, 8) + line(puts, 1, 8) + line(echoes, 0, seed) for seed in pack()]
    request, packing_request, accept, packing_accept = connects("<")
    return [bytes([options]) + opening + script for options, opening, scripts in (
        (0, line(dials, 0, request), plain),
        (33, line(answers, 1, accept) + line(puts), plain[:6]),
        (2, line(dials, 0, packing_request), plain[:2] + packed),
        (0, line(answers, 1, packing_accept) + line(puts), packed),
    ) for script in scripts]


def calls():
    """Scripts, in the form that calls.c describes."""
    calls_node, answers, replies, moves, node_calls, cancels, node_replies, waits = range(8)
    collected, sequence = 8, 1 << 32

    def line(action, kind=0, length=0, id_change=0, data=b""):
        return struct.pack("=BBHQQ24s", action, kind, length, 0, id_change, data)

    def bulk_call(number, flags):
        return line(calls_node, 1, 24, number * sequence, struct.pack("<QQII", 0, 8000, 5000, flags))

    opens = line(calls_node, 4)
    opened = line(answers, 0x80, 16, data=struct.pack("<QII", 77, 2, 1000))
    scripts = [
        opens + line(calls_node, 0, 32, sequence) * 2 + line(calls_node, 0, 8500, 2 * sequence) +
        line(calls_node, 2, 0, 2 * sequence) + line(calls_node, 3, 0, 2 * sequence) +
        line(calls_node, 5),
        opens + bulk_call(1, 1) + bulk_call(2, 2) + line(waits, 0, 2900),
        opens + b"".join(line(calls_node + collected, 0, 200, sequence + slot) for slot in range(4)) +
        line(node_replies, 0, 100) + line(waits, 0, 1800) + line(node_replies),
        line(node_calls, 0x30, 8000) + opened + line(moves, 0, 8000) + line(moves, 1, 8000) +
        line(replies, 0, 5000),
        line(node_calls, 0x20, 99) + opened + line(waits, 0, 30) + line(answers, 0x83) +
        line(answers, 0x84) + line(answers, 0x85) + opened + line(cancels) + line(answers, 0x88),
    ]
    return scripts + [script + b"2" for script in scripts]


def router():
    return [random.Random(seed).randbytes(300) for seed in range(8)]


def nid():
    return [b"192.0.2.1@o2ib3", b"192.0.2.[1-8,16-32/2]@o2ib 198.51.100.*@tcp1,0@lo [1-9]@gni",
            b"192.0.2.0/24@o2ib[1-3] 10.0.0.0/255.255.0.0@tcp*"]


def config():
    settings = (b"nid=192.0.2.1@o2ib driver=shm peer_credits=0x20 tos=-1 packing=no "
                b"max_queued_bytes=4MiB allow=192.0.2.[1-9/2]@o2ib interface=lo@o2ib2 "
                b"routes=o2ib1:192.0.2.9@o2ib:2:1").replace(b" ", b"\n")
    files = sorted([*TOP.glob("config/**/*.yaml"), *TOP.glob("tests/data/**/*.yaml")])
    sections = (b"ip2nets:\n- {net-spec: o2ib, ip-range: [127.0.0.*], interfaces: [lo, ib1]}\n"
                b"udsp:\n- {idx: 0, src: o2ib, action: {priority: 0}}\n"
                b"routing:\n- enable: 1\nbuffers: {tiny: 8}\n")
    return [settings, sections, *(file.read_bytes() for file in files)]


def modprobe():
    return [(TOP / "tests/data/site/modprobe.conf").read_bytes(),
            b"options lnet 'ip2nets=\"tcp *.*.*.*; o2ib1(lo[0],ib1),o2ib 127.0.0.[1-9] # x\"' \\\n"
            b" forwarding=enabled routes=\"[tcp,o2ib[2-3]] 2 cn09@o2ib1:1;\"\n"
            b"options ko2iblnd ipif_name=ib3 timeout=0\n"]


def route_file():
    return [(TOP / "tests/data/site/lnet_routes.conf").read_bytes(),
            b"o2ib[1-2] 2 192.0.2.[8-9]@o2ib:1 cn07@o2ib; # x\n"]


def lists():
    """In the order of the names in lists.c."""
    values = (b"192.0.2.[1-2]@o2ib,cn01@o2ib1", b"lo,ib0@o2ib1", b"cn[01-03]@o2ib 10.0.0.0/8@o2ib",
              b"tcp:192.0.2.[8-9]@o2ib:2:1,o2ib1 2 cn07@o2ib:1",
              b"192.0.2.[1-2]@o2ib+cn01-ib@o2ib1,192.0.2.9@o2ib/single",
              b"src=o2ib[1-2]+priority=0,dst=*@tcp+rte=192.0.2.9@o2ib")
    return [bytes([index]) + value for index, value in enumerate(values)]


def hosts():
    return [b"cn01 slots=4\ncn02:2 ifhn=cn02-ib # x\n", b"cn[01-04,07]-ib,192.0.2.[1-2],cn09@o2ib1"]


if __name__ == "__main__":
    for number, seed in enumerate(globals()[sys.argv[1]]()):
        pathlib.Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
