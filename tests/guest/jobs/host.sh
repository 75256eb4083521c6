# SPDX-License-Identifier: BSD-3-Clause
# The verbs driver against the kernel's rights and limits, and against a kernel listener. The NVMe
# target stands in for ko2iblnd, on 192.0.2.7 port 987.
set -e
modprobe nvmet_rdma
mount -t configfs none /sys/kernel/config 2>/dev/null || true
target=/sys/kernel/config/nvmet
mkdir $target/subsystems/empty $target/ports/1
echo ipv4 >$target/ports/1/addr_adrfam
echo rdma >$target/ports/1/addr_trtype
echo 192.0.2.7 >$target/ports/1/addr_traddr
echo 987 >$target/ports/1/addr_trsvcid
ln -s $target/subsystems/empty $target/ports/1/subsystems/
printf '%s\n' "link add plain up type dummy" "address add 203.0.113.1/24 dev plain" | ip -batch -
trap 'rm $target/ports/1/subsystems/empty; ip link delete plain' EXIT

"$O2_BUILD/tests/driver/test_host"
RDMAV_FORK_SAFE=1 "$O2_BUILD/tests/driver/test_host" '*_f33_*'
"$O2_BUILD/tests/driver/test_verbs"
"$O2_BUILD/tests/driver/test_providers"
