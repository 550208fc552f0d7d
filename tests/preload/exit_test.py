"""Adverb's own threads keep no process alive."""

import unittest

from support.commands import ShellCase


class LastThread(ShellCase):
    def output(self, threads: str) -> str:
        return self.shell(f"timeout -s KILL 30 adverb run -- last_thread {threads}")

    def test_its_end_is_an_exit_with_status_0_whose_handlers_can_use_the_device(self) -> None:
        self.assertEqual(self.output("main worker"),
                         "first: success\nalone: success\nat exit: success\n")

    def test_only_the_service_thread_is_added_while_the_main_thread_lives(self) -> None:
        for opener in ("main", "worker"):
            with self.subTest(opener):
                self.assertEqual(self.output(f"{opener} main"),
                                 "first: success\nalone: success\n2 threads\nat exit: success\n")

    def test_it_can_be_the_first_to_open_the_device(self) -> None:
        self.assertEqual(self.output("neither worker"), "alone: success\nat exit: success\n")

    def test_it_can_be_a_forked_childs_only_thread(self) -> None:
        self.assertEqual(self.output("child worker"),
                         "child: success\nat exit: success\nalone: success\nat exit: success\n")


unittest.main()
