# SPDX-License-Identifier: BSD-3-Clause
# What the jobs for o2-router share. They run in two guests, and the first holds the router.
. "$O2_SOURCE/tests/interop/lustre.sh"

NEAR_SIDE=192.0.2.9@o2ib
FAR_SIDE=192.0.2.10@o2ib1

# start_router OPTION...: it writes router.json and router.log.
start_router() {
	add_interface near "${NEAR_SIDE%@*}"
	add_interface far "${FAR_SIDE%@*}"
	o2-router "${EAL[@]}" -- --driver verbs --json --nid $NEAR_SIDE,$FAR_SIDE \
		--set tiny_router_buffers=512 --set small_router_buffers=512 \
		--set large_router_buffers=64 "$@" >router.json 2>router.log &
	pids[router]=$!
	eventually grep -q '"ready"' router.json
}

# As meet, but it looks seldom, since it shares the only core of a guest that is at work.
await() {
	until [ -e "$GUEST_DIR/$1" ]; do
		[ ! -e "$GUEST_DIR/failed" ] || fail "the other guest has failed"
		sleep "${2:-1}"
	done
}
trap 'echo "FAILED at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2; touch "$GUEST_DIR/failed"' ERR
