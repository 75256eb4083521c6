#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# A Lustre file system that its client can reach only through o2-router:
#
#   client -- o2ib -- o2-router -- o2ib1 -- MGS, MDT and OST
#   \____ first guest ____/               \_ second guest _/
#
# The targets live in memory, on the wbcfs back end of Lustre 2.17. So O2_LUSTRE_DIR must also hold
# mount.lustre and the modules below.
CLIENT_MODULES=(obdclass ptlrpc fld fid lmv osc lov mdc mgc lustre)
SERVER_MODULES=(lfsck lquota osd_wbcfs mgs mdd mdt lod ofd osp)
for file in mount.lustre "${CLIENT_MODULES[@]/%/.ko}" "${SERVER_MODULES[@]/%/.ko}"; do
	if [ ! -e "$O2_LUSTRE_DIR/$file" ]; then
		echo "O2_LUSTRE_DIR has no $file, which a file system needs"
		exit 77
	fi
done
. "$O2_SOURCE/tests/interop/router/common.sh"

SERVER=192.0.2.2@o2ib1
SIZES=(1 4095 65537 1048576 9000001)

load() {
	local module
	modprobe -a crc-t10dif crc32c_generic
	for module; do insmod "$O2_LUSTRE_DIR/$module.ko"; done
}

# start_target TYPE
start_target() {
	mkdir "$1"
	OSD_WBC_TGT_TYPE=$1 OSD_WBC_INDEX=0 OSD_WBC_PRIMARY_MDT=1 OSD_WBC_FSNAME=routed \
		OSD_WBC_MGS_NID=$SERVER mount.lustre lustre-wbcfs "$PWD/$1" 2>"$1.log"
}

client_guest() {
	local size
	start_router
	touch "$GUEST_DIR/router-up"
	lnetctl route add --net o2ib1 --gateway $NEAR_SIDE --hop 1
	load "${CLIENT_MODULES[@]}"
	mkdir original mounted
	for size in "${SIZES[@]}"; do head -c "$size" /dev/urandom >"original/$size"; done
	for size in {1..50}; do echo "$size" >"original/small-$size"; done
	await server-up
	eventually lnetctl ping $SERVER

	mount.lustre $SERVER:/routed "$PWD/mounted"
	cp -r original mounted/copy
	umount mounted
	# A new mount has nothing in its cache, so every byte comes back through the router.
	mount.lustre $SERVER:/routed "$PWD/mounted"
	diff -r original mounted/copy
	rm -r mounted/copy
	umount mounted

	kill -TERM "${pids[router]}"
	reap router
	jq -c 'select(.event == "result") | {forwarded, forwarded_bytes, dropped}' router.json
	holds router.json '.forwarded_bytes > 20000000 and .dropped == 0'
	touch "$GUEST_DIR/finished"
}

server_guest() {
	lnetctl net add --net o2ib1 --if d0
	lnetctl net del --net o2ib
	await router-up
	lnetctl route add --net o2ib --gateway $FAR_SIDE --hop 1
	load "${CLIENT_MODULES[@]}" "${SERVER_MODULES[@]}"
	start_target MDT
	start_target OST
	touch "$GUEST_DIR/server-up"
	await finished
}

lnet_up
if [ "$GUEST_SIDE" = 1 ]; then client_guest; else server_guest; fi
! dmesg --notime | grep -E 'LBUG|ASSERTION|Call Trace' || fail "the kernel has crashed"
# The guest is thrown away, so Lustre's modules need not be unloaded.
trap - EXIT
