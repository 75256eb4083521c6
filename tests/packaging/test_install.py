# SPDX-License-Identifier: BSD-3-Clause
"""What "meson install" gives: libraries, headers, o2pmd.pc, man pages and completion."""
import pathlib
import re
import subprocess
import tempfile
import unittest
from fnmatch import fnmatch

from installed import SOURCE, Installation, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-fsyntax-only"]


def needed(path):
    return set(re.findall(r"\(NEEDED\).*\[lib(\w+)", run("readelf", "-d", path)))


def global_names(*arguments):
    lines = run("nm", "--defined-only", "--extern-only", *arguments).splitlines()
    symbols = [line.split() for line in lines]
    return {fields[2].split("@")[0] for fields in symbols if len(fields) == 3 and fields[1] != "A"}


class Install(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = pathlib.Path(scratch.name)
        cls.site = Installation(cls.scratch / "root")
        cls.headers = sorted((cls.site.prefix / "include/o2pmd").iterdir())
        cls.examples = cls.site.prefix / "share/doc/o2pmd/examples"

    def declared(self):
        text = re.sub(r"/\*.*?\*/", "", "".join(h.read_text() for h in self.headers), flags=re.S)
        return set(re.findall(r"^(?!typedef)\w[\w ]*[ *](o2_\w+)\(", text, re.M))

    def build(self, name, *arguments):
        program = self.scratch / name
        self.site.run("cc", "-o", program, *self.site.flags("--cflags"), *arguments)
        return program

    def assert_opens_a_port(self, hello):
        done = subprocess.run([hello, "198.51.100.1@o2ib77", "198.51.100.1@o2ib78"], text=True,
                              env=self.site.env, capture_output=True, check=False, timeout=60)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("network", done.stdout, done.stderr)

    def test_libraries_export_what_the_headers_declare_and_no_more(self):
        self.assertEqual(global_names("-D", self.site.libdir / "libo2pmd.so"), self.declared())
        self.assertEqual(global_names(self.site.libdir / "libo2pmd.a"), self.declared())

    def test_few_of_dpdks_libraries_are_needed(self):
        dpdk = {name for name in needed(self.site.libdir / "libo2pmd.so") if "rte_" in name}
        allowed = {"eal", "log", "ring", "mempool", "mempool_ring", "hash", "telemetry"}
        self.assertIn("rte_eal", dpdk)
        self.assertLessEqual(dpdk, {f"rte_{name}" for name in allowed})

    def test_each_header_compiles_alone(self):
        for compiler in ("gcc -xc -std=c99", "clang -xc -std=c11", "g++ -xc++ -std=c++11",
                         "clang++ -xc++ -std=c++20"):
            sources = [self.scratch / f"{header.stem}.c" for header in self.headers]
            for source in sources:
                source.write_text(f"#include <{source.stem}.h>\n")
            with self.subTest(compiler):
                run(*compiler.split(), *STRICT, *self.site.flags("--cflags"), *sources)

    def test_a_descriptor_ends_in_no_padding(self):
        """A member added there would take whatever an older program's assignment left."""
        source = self.scratch / "padding.c"
        source.write_text("#include <o2_tx.h>\n")
        warnings = subprocess.run(["cc", "-fsyntax-only", "-Wpadded", source,
                                   *self.site.flags("--cflags")], capture_output=True, text=True,
                                  check=True).stderr
        self.assertNotRegex(warnings, r"o2_tx.h:\d+:\d+: warning")

    def test_cpp_links_every_function(self):
        source = self.scratch / "all.cpp"
        source.write_text("".join(f"#include <{header.name}>\n" for header in self.headers) +
                          "".join(f"auto *use_{name} = {name};\n" for name in self.declared()) +
                          "int main() {}\n")
        self.site.run("g++", "-o", self.scratch / "all", source,
                      *self.site.flags("--cflags", "--libs"))

    def test_hello_links_the_shared_library(self):
        hello = self.build("shared", self.examples / "hello.c", *self.site.flags("--libs"))
        self.assertIn("o2pmd", needed(hello))
        self.assert_opens_a_port(hello)

    def test_hello_links_the_static_library_beside_names_like_its_own(self):
        clash = self.scratch / "clash.c"
        clash.write_text("int error_set, conf_copy, lnet_check, pack_encode, log_allowed;\n")
        flags = [flag.replace("-lo2pmd", "-l:libo2pmd.a")
                 for flag in self.site.flags("--static", "--libs")]
        hello = self.build("static", self.examples / "hello.c", clash, *flags)
        self.assertNotIn("o2pmd", needed(hello))
        self.assert_opens_a_port(hello)

    def test_hello_links_a_static_dpdk_and_loads_no_other(self):
        # As SPDK does, take a few of DPDK's archives: all of them would need many more packages.
        wanted = (r"-L\S+|-l:librte_(?:eal|log|kvargs|argparse|telemetry|ring|mempool|mempool_ring"
                  r"|hash|rcu|net|mbuf)\.a")
        archives = re.findall(wanted, run("pkg-config", "--static", "--libs", "libdpdk"))
        hello = self.build("one-dpdk", self.examples / "hello.c",
                           *self.site.flags("--variable=libs_without_dpdk"),
                           "-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive", "-lnuma",
                           *run("pkg-config", "--libs", "libbsd").split())
        self.assertFalse({name for name in needed(hello) if name.startswith(("rte_", "o2pmd"))})
        self.assert_opens_a_port(hello)

    def test_the_block_store_builds_from_the_installed_sources(self):
        folder = self.examples / "blockstore"
        flags = self.site.flags("--cflags", "--libs", "libdpdk")
        for side in ("client", "server"):
            self.build(side, folder / f"{side}.c", folder / "node.c", *flags)

    def test_versions_agree(self):
        version = self.site.flags("--modversion")[0]
        spec = (SOURCE / "config/packaging/o2pmd.spec").read_text()
        self.assertEqual(re.search(r"^Version: +(.*)", spec, re.M)[1], version)
        source = self.scratch / "version.c"
        source.write_text(f"""
            #include <o2pmd.h>
            #include <stdio.h>
            #if O2_VERSION != O2_VERSION_NUM({version.replace(".", ", ")})
            #error the headers have another version
            #endif
            int main(void) {{ puts(o2_version_text()); return o2_version() != O2_VERSION; }}""")
        program = self.build("version", source, *self.site.flags("--libs"))
        self.assertEqual(self.site.run(program).strip(), version)

    def test_each_tool_has_a_man_page_with_its_options(self):
        for tool in (self.site.prefix / "bin").iterdir():
            page = self.site.prefix / f"share/man/man1/{tool.name}.1"
            text = run("groff", "-man", "-Tascii", "-P-cbou", "-rHY=0", page)
            self.assertIn("SEE ALSO", text)
            for option in re.findall(r"--[a-z-]+", self.site.run(tool, "--help")):
                self.assertIn(option, text)

    def test_the_manual_has_no_dead_link(self):
        pages = list(self.examples.parent.rglob("*.md"))
        links = [(page, target) for page in pages
                 for target in re.findall(r"\]\((?!\w+://)([^)#]+)", page.read_text())]
        self.assertIn("examples/hello.c", [target for _, target in links])
        self.assertEqual([link for link in links if not (link[0].parent / link[1]).exists()], [])

    def test_each_file_is_in_one_debian_package_and_one_rpm(self):
        libdir = str(self.site.libdir.relative_to(self.site.prefix))
        macros = {"_bindir": "bin", "_libdir": libdir, "_includedir": "include", "_prefix}/lib": "lib",
                  "_mandir": "share/man", "_docdir": "share/doc", "_datadir": "share"}
        spec = (SOURCE / "config/packaging/o2pmd.spec").read_text().partition("%files")[2]
        rpm = [macros[name] + rest for name, rest in
               re.findall(r"^%\{(_prefix\}/lib|\w+)\}?(\S*?)/?$", spec, re.M)]
        deb = [line.removeprefix("usr/").replace("lib/*", libdir)
               for path in SOURCE.glob("config/packaging/debian/*.install")
               for line in path.read_text().split()]
        for path in self.site.prefix.rglob("*"):
            name = str(path.relative_to(self.site.prefix))
            for patterns in (rpm, deb) if not path.is_dir() else ():
                self.assertEqual(sum(fnmatch(name, one) or fnmatch(name, one + "/*")
                                     for one in patterns), 1, name)

    def complete(self, line):
        words = line.split(" ")
        script = self.site.prefix / "share/bash-completion/completions" / words[0]
        return self.site.run("bash", "-c", f"""
            . {script}
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            $(complete -p "$1" | sed 's/.*-F //; s/ .*//') "$1"
            echo "${{COMPREPLY[@]}}" """, "bash", *words).split()

    def test_bash_completes_commands_options_and_values(self):
        self.assertEqual(self.complete("o2ctl doc"), ["doctor"])
        self.assertEqual(self.complete("o2ctl config ch"), ["check"])
        self.assertEqual(self.complete("o2ctl stats --js"), ["--json"])
        self.assertEqual(self.complete("o2-testpmd -- --laten"), ["--latency"])
        self.assertEqual(self.complete("o2-testpmd -- --driver m"), ["mlx5"])
        self.assertIn("peer_credits=", self.complete("o2-testpmd -- --set peer_"))


if __name__ == "__main__":
    unittest.main()
