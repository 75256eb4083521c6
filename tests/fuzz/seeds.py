#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""seeds.py TARGET FOLDER: writes well-formed inputs, from which a target's fuzzing starts."""
import pathlib
import struct
import sys

TOP = pathlib.Path(__file__).resolve().parents[2]
O2IB_NET = 5 << 48
PORT_NID, PEER_NID = O2IB_NET | 0xc0000201, O2IB_NET | 0xc0000202
ACK, PUT, GET, REPLY = range(4)
ORDERS = "<>"


def lnet(kind, payload=0, portal=10, match_bits=1):
    rest = (struct.pack("<IIII", portal, 0, 8192, 0) if kind == GET else
            struct.pack("<QII", 8, portal, 0))
    return struct.pack("<QQIIIIQQQ", PORT_NID, PEER_NID, 12345, 12345, kind, payload, 1, 1,
                       match_bits) + rest


def message(order, kind, body=b"", credits=1):
    return struct.pack(order + "IHBBIIQQQQ", 0x0be91b91, 0x12, kind, credits, 48 + len(body), 0,
                       PEER_NID, 1, PORT_NID, 0) + body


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
    return [struct.pack("<IHBB", 0x6b70326f, 8 + len(body), kind, 1) + body
            for kind, body in bodies.items()]


def nid():
    return [b"192.0.2.1@o2ib3", b"192.0.2.[1-8,16-32/2]@o2ib 198.51.100.*@tcp1,0@lo [1-9]@gni"]


def config():
    settings = (b"nid=192.0.2.1@o2ib driver=shm peer_credits=0x20 tos=-1 packing=no "
                b"max_queued_bytes=4MiB allow=192.0.2.[1-9/2]@o2ib interface=lo@o2ib2 "
                b"routes=o2ib1:192.0.2.9@o2ib:2:1").replace(b" ", b"\n")
    files = sorted([*TOP.glob("config/**/*.yaml"), *TOP.glob("tests/data/*.yaml")])
    return [settings, *(file.read_bytes() for file in files)]


if __name__ == "__main__":
    for number, seed in enumerate(globals()[sys.argv[1]]()):
        pathlib.Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
