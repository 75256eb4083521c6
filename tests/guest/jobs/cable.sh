# SPDX-License-Identifier: BSD-3-Clause
# For two guests. Side 1 runs the tests; side 2 runs a server, and the commands that side 1 leaves.
set -e
modprobe sch_netem

on_side_2() {
	echo "$*" >command.new
	mv command.new command
	until [ -e done ]; do sleep 0.05; done
	rm done
}

on_both_sides() {
	on_side_2 "$@"
	"$@"
}

if [ "$GUEST_SIDE" = 1 ]; then
	export -f on_side_2 on_both_sides
	trap 'touch finished' EXIT
	until [ -s listening ]; do sleep 0.2; done
	"$O2_BUILD/tests/faults/test_cable" verbs
else
	O2_SERVER_OPTIONS="timeout=60 windows=0" "$O2_BUILD/tests/faults/server" verbs >listening 2>>server.log &
	until [ -e finished ]; do
		if [ -e command ]; then
			command=$(<command)
			rm command
			eval "$command"
			touch done
		fi
		sleep 0.2
	done
	# This fails if the server has died, as it does on a wrong byte.
	kill $!
fi
