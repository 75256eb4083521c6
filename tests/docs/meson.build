# SPDX-License-Identifier: BSD-3-Clause
foreach name: ['commands', 'references']
    test(name, python, args: files('test_@0@.py'.format(name)), env: test_env, suite: 'docs',
        timeout: 900)
endforeach
test('examples', python, args: files('test_examples.py'), env: test_env,
    depends: [hello, objects, blockstore], suite: 'shm', timeout: 300)
