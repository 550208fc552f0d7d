"""Adverb's own threads keep no process alive."""

import unittest

from support.commands import ShellCase


class LastThread(ShellCase):
    def test_its_end_is_an_exit_with_status_0_whose_handlers_can_use_the_device(self) -> None:
        for threads in ("main main", "main worker", "worker main"):
            with self.subTest(threads):
                self.assertEqual(
                    self.shell(f"timeout -s KILL 30 adverb run -- last_thread {threads}"),
                    "first: success\nalone: success\nat exit: success\n")

    def test_it_can_be_the_first_to_open_the_device(self) -> None:
        self.assertEqual(self.shell("timeout -s KILL 30 adverb run -- last_thread neither worker"),
                         "alone: success\nat exit: success\n")


unittest.main()
