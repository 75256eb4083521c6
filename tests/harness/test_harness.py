# SPDX-License-Identifier: BSD-3-Clause
"""The checks of tests/run.sh can fail, and its last line counts what it says."""
import json
import pathlib
import subprocess
import sys
import tempfile
import unittest

import results

HERE = pathlib.Path(__file__).parent


class ScratchTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.top = pathlib.Path(scratch.name)

    def script(self, name, *arguments):
        done = subprocess.run([sys.executable, HERE / name, *arguments], capture_output=True,
                              text=True, check=False)
        return done.returncode, done.stdout + done.stderr


class Counting(ScratchTest):
    def summary_after(self, step):
        path = self.top / "results"
        results.record(path, "a test", "passed")
        self.script("check.py", path, "a step", step)
        status, output = self.script("summary.py", path)
        return status, output.splitlines()[-1]

    def test_a_step_that_succeeds_is_not_counted(self):
        self.assertEqual(self.summary_after("true"), (0, "1 passed, 0 failed"))

    def test_a_step_that_fails_is_counted_and_fails_the_run(self):
        self.assertEqual(self.summary_after("false"), (1, "1 passed, 1 failed"))


def calls(caller, callee):
    return f"void {callee}(void); void {caller}(void) {{ {callee}(); }}\n"


class Cycles(ScratchTest):
    def check(self, files):
        """Compiles a made-up tree as one library, and runs the check on it."""
        build, commands = self.top / "build", []
        (build / "libx.a.p").mkdir(parents=True)
        for name, text in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text(text)
        for name in (name for name in files if name.endswith(".c")):
            commands.append({"file": f"../{name}", "output": f"libx.a.p/{len(commands)}.o"})
            subprocess.run(["cc", "-I../lib", "-c", f"../{name}", "-o", commands[-1]["output"]],
                           cwd=build, check=True)
        (build / "compile_commands.json").write_text(json.dumps(commands))
        return self.script("cycles.py", self.top, build)

    def assert_cycle(self, files, *phrases):
        status, output = self.check(files)
        self.assertEqual(status, 1, output)
        for phrase in phrases:
            self.assertIn(phrase, output)

    def test_calls_among_three_modules(self):
        self.assert_cycle({"app/a.c": calls("a", "b"), "app/b.c": calls("b", "c"),
                           "app/c.c": calls("c", "a")},
                          "among 3 modules", "app/c.c uses a (app/a.c)")

    def test_an_include_against_a_call(self):
        self.assert_cycle({"lib/x/a.h": "void a(void);\n", "lib/x/a.c": calls("a", "b"),
                           "lib/x/b.c": '#include "a.h"\nvoid b(void) {}\n'},
                          "among 2 modules", "lib/x/b.c includes a.h")

    def test_folders_whose_modules_form_no_cycle(self):
        self.assert_cycle({"lib/x/a.c": '#include "y/low.h"\n', "lib/y/low.h": "",
                           "lib/y/b.c": '#include "x/low.h"\n', "lib/x/low.h": ""},
                          "among 2 folders")

    def test_a_header_does_not_join_files_of_another_folder(self):
        self.assert_cycle({"lib/include/all.h": "void a(void);\nvoid b(void);\n",
                           "lib/x/a.c": calls("a", "b"), "lib/x/b.c": calls("b", "a")},
                          "among 2 modules")

    def test_the_files_of_one_module_may_call_each_other(self):
        status, output = self.check({"lib/x/all.h": "void a(void);\nvoid b(void);\n",
                                     "lib/x/a.c": calls("a", "b"), "lib/x/b.c": calls("b", "a")})
        self.assertEqual(status, 0, output)


if __name__ == "__main__":
    unittest.main()
