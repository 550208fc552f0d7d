#!/usr/bin/python3
"""`adverb sim` and `adverb run --link`, as they are typed."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path


def adverb(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["adverb", *words], capture_output=True, text=True, timeout=100)


class Sim(unittest.TestCase):
    def test_json_has_the_documented_fields(self) -> None:
        result = json.loads(adverb("sim", "--topology", "star:3", "--link", "4xqdr", "--size",
                                   "1MiB", "--iterations", "8", "--json").stdout)
        self.assertEqual((result["hosts"], result["switches"]), (3, 1))
        self.assertAlmostEqual(result["gbps"], 31.1, delta=0.2)
        manual = (Path(__file__).parents[2] / "docs/simulator.md").read_text(encoding="utf-8")
        self.assertEqual([field for field in result if f"`{field}`" not in manual], [])

    def test_a_sweep_reads_its_files_from_pipes(self) -> None:
        topology = 'Ca 1 "a"\n[1] "b"[1]\nCa 1 "b"\n[1] "a"[1]\n'
        script = 'adverb sim --link 4xQDR,4xEDR --json --topology <(echo "$0") --workload /dev/fd/0'
        output = subprocess.check_output(["bash", "-c", script, topology], text=True,
                                         input="source,destination,bytes\na,b,100\n")
        self.assertEqual([run["bytes"] for run in json.loads(output)], [100, 100])

    def test_a_report_never_replaces_an_input(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            flows = Path(folder, "flows.csv")
            flows.write_text("source,destination,bytes\n0,1,8\n")
            result = adverb("sim", "--workload", flows, "--report", flows)
            self.assertIn("would overwrite", result.stderr)
            self.assertNotEqual(result.returncode, 0)
            self.assertTrue(flows.read_text().startswith("source"))


class RunOnALink(unittest.TestCase):
    def test_the_port_has_its_width_and_speed(self) -> None:
        for link, width, speed, rate in [("4xSDR", "4X", "2.5", "10 Gb/sec (4X SDR)"),
                                         ("1xqdr", "1X", "10.0", "10 Gb/sec (1X QDR)"),
                                         ("12xFDR", "12X", "14.0", "168 Gb/sec (12X FDR)"),
                                         ("25GbE", "1X", "25.0", "25 Gb/sec (1X EDR)")]:
            text = adverb("run", "--link", link, "--", "sh", "-c",
                          "ibv_devinfo -v; cat /sys/class/infiniband/adverb0/ports/1/rate").stdout
            self.assertRegex(text, rf"active_width:\s+{width} ")
            self.assertRegex(text, rf"active_speed:\s+{re.escape(speed)} Gbps")
            self.assertIn(rate, text)

    def test_an_unknown_link_is_refused_before_the_program_runs(self) -> None:
        result = adverb("run", "--link", "3xQDR", "--", "echo", "ran")
        self.assertIn('there is no link "3xQDR"', result.stderr)
        self.assertEqual(result.stdout, "")

    def test_stock_programs_work_on_each_path(self) -> None:
        for path in ("auto", "roce"):
            prefix = f"adverb run --link 4xSDR --path {path} --"
            subprocess.run([Path(__file__).parents[1] / "clients/run", "rc_pingpong-e",
                            "ud_pingpong-e", "write_bw-b-q4", "read_bw"],
                           env=os.environ | {"SERVER": prefix, "CLIENT": prefix}, check=True)


unittest.main()
