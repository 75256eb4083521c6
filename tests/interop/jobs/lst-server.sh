#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The kernel's lst console drives an o2pmd node as a server.
. "$O2_SOURCE/tests/interop/lustre.sh"

lnet_up
selftest_up
start node --nid $NODE
session_up
every_test kernel o2pmd
session_down
stop node
holds node.json '.delivered > 0 and .corrupt == 0'
finish
