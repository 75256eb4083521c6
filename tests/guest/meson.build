# SPDX-License-Identifier: BSD-3-Clause
# A boot takes ten seconds, so tests share one. To add a test, put a script in jobs/, name it
# here, and add the programs that it runs to guest_programs. See run.
guest_run = find_program('run')
guest_programs = [fault_programs, o2ctl, test_contract, test_e2e, test_host, test_providers,
    test_verbs, testpmd, test_calls, rpc_soak]
guest_jobs = files(
    'jobs/rig.sh',
    'jobs/contract.sh',
    'jobs/e2e.sh',
    'jobs/calls.sh',
    'jobs/host.sh',
    'jobs/testpmd.sh',
    'jobs/doctor.sh',
    'jobs/peers.sh',
    'jobs/rtu.sh',
)
long_jobs = files('jobs/first-hour.sh', 'jobs/healing.sh', 'jobs/links.sh', 'jobs/rails.sh',
    'jobs/rtu.sh')

test('guest', guest_run, args: guest_jobs, env: test_env, depends: guest_programs,
    suite: 'guest', timeout: 900)

long_in_guest = {
    'env': test_env + {'O2_TEST_LONG': '1', 'GUEST_SECONDS': '1700', 'GUEST_JOB_SECONDS': '900'},
    'depends': guest_programs,
    'suite': 'long',
    'timeout': 1800,
}
test('guest-long', guest_run, args: long_jobs, kwargs: long_in_guest)
test('two-guests', guest_run, args: ['--pair', files('jobs/cable.sh')], kwargs: long_in_guest)
