# SPDX-License-Identifier: BSD-3-Clause
# A boot takes ten seconds, so tests share one. To add a test, put a script in jobs/, name it
# here, and add the programs that it runs to guest_programs. See run.
guest_run = find_program('run')
guest_programs = [test_contract, test_host, test_verbs, testpmd]
guest_programs = [test_contract, test_host, test_verbs, o2ctl, testpmd]
guest_jobs = files(
    'jobs/rig.sh',
    'jobs/contract.sh',
    'jobs/host.sh',
    'jobs/testpmd.sh',
    'jobs/doctor.sh',
)

test('guest', guest_run, args: guest_jobs, env: test_env, depends: guest_programs,
    suite: 'guest', timeout: 900)
