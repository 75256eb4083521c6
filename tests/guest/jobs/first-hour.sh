# SPDX-License-Identifier: BSD-3-Clause
# The command for a first hour on a card, rehearsed on Soft-RoCE. O2_ONLY narrows it.
"$O2_SOURCE/tests/card/first-hour" 192.0.2.1 192.0.2.2 --quick --only "${O2_ONLY:-}" \
	--set hugepages=off --report first-hour.md
status=$?
[ $status = 0 ] || cat first-hour.md
exit $status
