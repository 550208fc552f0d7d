"""The device's files under /sys and /dev, as ordinary tools see them."""

import re
import unittest

from support.commands import ShellCase

DEVICE = "/sys/class/infiniband/adverb0"
PORT = f"{DEVICE}/ports/1"


class View(ShellCase):
    def under_adverb(self, script: str, status: int = 0) -> str:
        return self.shell('adverb run -- bash -e -c "$SCRIPT"', status, SCRIPT=script)

    def test_agrees_with_the_verbs(self) -> None:
        facts = self.under_adverb("ibv_devinfo -v")
        for file, field in [("node_guid", "node_guid"), ("fw_ver", "fw_ver"),
                            ("ports/1/cap_mask", "port_cap_flags")]:
            value = self.under_adverb(f"cat {DEVICE}/{file}").strip()
            self.assertRegex(facts, rf"{field}:\s+{re.escape(value)}\n")
        self.assertEqual(self.under_adverb(f"cat {PORT}/gids/1 {PORT}/gid_attrs/*/1"),
                         "0000:0000:0000:0000:0000:ffff:c633:6401\nbr0\nRoCE v2\n")

    def test_every_way_of_walking_finds_the_same_files(self) -> None:
        walk = "import os, sys; print(*(f'{top}/{name}' for top, _, names, *_ " \
               "in os.%s(sys.argv[1]) for name in names))"
        listings = [sorted(self.under_adverb(command).split()) for command in (
            f"find {DEVICE} -type f", f"grep -rl . {DEVICE}",
            *(f'/usr/bin/python3 -c "{walk % way}" {DEVICE}' for way in ("walk", "fwalk")))]
        self.assertIn(f"{PORT}/gid_attrs/types/1", listings[0])
        self.assertEqual(listings, [listings[0]] * len(listings))
        self.assertIn(f"{PORT}/counters:\n", self.under_adverb(f"ls -R {DEVICE}"))

    def test_paths_resolve(self) -> None:
        self.assertEqual(self.under_adverb(f"realpath -e {PORT}/../1//state"), f"{PORT}/state\n")

    def test_is_read_only_and_has_no_other_files(self) -> None:
        self.assertIn("Permission denied", self.under_adverb(f"echo 1 > {PORT}/state", 1))
        self.assertIn("No such file", self.under_adverb(f"cat {DEVICE}/ports/2/state", 1))

    def test_ibstat_describes_the_port(self) -> None:
        self.assertRegex(self.under_adverb("ibstat"),
                         r"(?s)CA 'adverb0'.*State: Active.*Link layer: Ethernet")

    def test_ibstatus_describes_the_port(self) -> None:
        for device in ("", "adverb0", "adverb0:1"):
            self.assertRegex(self.under_adverb(f"ibstatus {device}"),
                             r"(?s)^Infiniband device 'adverb0' port 1 status:.*4: ACTIVE")

    def test_a_folder_can_be_the_working_one_of_a_shell_and_its_children(self) -> None:
        script = (f"cd {DEVICE}/ports; echo *; ls; cd -P 1; cat state ../../hca_type; "
                  "sh -c 'pwd -P'; find . -name state -execdir cat {} +; "
                  "env -C ../../../.. pwd -P; cd /proc; echo versio[n]")
        self.assertEqual(self.under_adverb(script).splitlines(), [
            "1", "1", "4: ACTIVE", "Adverb", PORT, "4: ACTIVE", "/sys/class", "version"])
        self.assertIn("Not a directory", self.under_adverb(f"cd {PORT}/state", 1))

    def test_working_there_touches_no_real_file_and_leaves_none(self) -> None:
        (self.folder / "kept").touch()
        self.under_adverb(f"export TMPDIR=$PWD; cd {DEVICE}; rm -f kept ../kept; ! touch made")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["kept"])


unittest.main()
