# SPDX-License-Identifier: BSD-3-Clause
"""Programs that were compiled and linked against the release run on today's shared library."""
import os
import random
import re

import released
from installed import BUILD, SOURCE, run
from nodes import A, B, NodeTest, until
from released import OLD_BUILD, OLD_SOURCE

CPUS = ",".join(map(str, sorted(os.sched_getaffinity(0))))


class Programs(NodeTest):
    def old(self, name, *arguments):
        # With LD_BIND_NOW, a missing function is found even if this run would not call it.
        env = {**os.environ, "LD_BIND_NOW": "1", "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, (str(BUILD / "lib"), os.environ.get("LD_LIBRARY_PATH"))))}
        self.assertIn(f"=> {BUILD}/lib/libo2pmd.so.0 ", run("ldd", OLD_BUILD / name, env=env))
        return self.start(OLD_BUILD / name, *arguments, env=env)

    def listening(self, process):
        until(lambda: "listening" in process.err or process.popen.poll() is not None, "a server")
        self.assertIsNone(process.popen.poll(), process.err)
        return process

    def test_hello(self):
        receiver = self.listening(self.old("app/examples/hello", A))
        self.assertIn("delivered", self.old("app/examples/hello", B, A).wait().out)
        self.assertIn(f"{B} says: hello, world\n", receiver.wait().out)

    def test_the_block_store(self):
        store, original, copy = (self.folder / name for name in ("store", "original", "copy"))
        original.write_bytes(random.Random(1).randbytes(3_000_001))
        lcores = f"--lcores=(0-1)@({CPUS})"
        server = self.listening(self.old("app/examples/blockstore-server", lcores, "--", A, store))
        for operation, path in ("write", original), ("read", copy):
            self.old("app/examples/blockstore-client", lcores, "--", B, A, operation, path).wait()
        self.assertTrue(original.read_bytes() == copy.read_bytes())
        server.signal().wait()

    def test_testpmd_with_its_pings_and_selftest(self):
        def node(nid, *options):
            return self.old("app/o2-testpmd-shared", "--", "--driver", "shm", "--json", "--nid",
                            nid, "--wait", 120, *options)

        server = node(A)
        for op in "put", "get", "ping", "lst-ping", "lst-read", "lst-write":
            with self.subTest(op):
                client = node(B, "--peer", A, "--op", op, "--count", 20, "--verify")
                self.assert_intact(client.result(), 20)
        server.signal().wait()

    def test_the_end_to_end_suite(self):
        """One released test pins a fault that is mended: a GET's timeout closed its connection.

        The late reply is now refused by itself, with -ENODATA (-61) in place of -ECONNRESET (-104).
        """
        suite = self.old("test_e2e", "shm", A, "shm", B)
        until(lambda: suite.popen.poll() is not None, "the released suite")
        self.assertEqual(set(re.findall(r"FAILED +\] (test_\w+)", suite.out + suite.err)),
                         {"test_f22_a_late_write_misses_a_reused_sink"})
        self.assertIn("0xffffffffffffffc3 != 0xffffffffffffff98", suite.out + suite.err)
        self.assertEqual(len(re.findall(r"\[  PASSED  \]", suite.out + suite.err)), 4)

    def test_constants_keep_their_values(self):
        """Programs hold these in their own code, where abidiff cannot see them."""
        headers = list(OLD_SOURCE.glob("lib/include/*.h"))
        names = re.findall(r"^(?:#define |\t)(O2_(?!VERSION)[A-Z0-9_]+)[ ,]",
                           "".join(header.read_text() for header in headers), re.M)
        self.assertGreater(len(names), 40)
        source = self.folder / "constants.c"
        source.write_text("\n".join([
            *(f"#include <{header.name}>" for header in headers), "#include <stdio.h>",
            "int main(void) {",
            *(f'printf("{name} %lld\\n", (long long){name});' for name in names), "}"]))

        def values(tree):
            run("cc", "-I", tree / "lib/include", "-o", self.folder / "constants", source)
            return dict(map(str.split, run(self.folder / "constants").splitlines()))

        before, now = values(OLD_SOURCE), values(SOURCE)
        # No released struct or buffer has this size, so a higher limit harms no program.
        self.assertGreaterEqual(int(now.pop("O2_MAX_ROUTES")), int(before.pop("O2_MAX_ROUTES")))
        self.assertEqual(before, now)


if __name__ == "__main__":
    released.main()
