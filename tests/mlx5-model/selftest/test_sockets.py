#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""On the model a socket connects to loopback alone. Connecting a UDP socket sends no packet."""
import errno
import socket

with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    assert udp.connect_ex(("127.0.0.2", 9)) == 0
    assert udp.connect_ex(("192.0.2.1", 9)) == errno.EPERM
