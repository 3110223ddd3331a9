import threading
import unittest

from bank import Account, note, together

note("imported")
opened = []


class AccountTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.account = Account()

    def test_safe(self):
        together(self.account.deposit_safely, self.account.deposit_safely)
        self.assertEqual(self.account.balance, 2)

    def test_racy(self):
        together(self.account.deposit, self.account.deposit, int)
        self.assertEqual(self.account.balance, 2)

    def test_alone(self):
        note("ran alone")
        opened.append(self.account)
        self.assertEqual((len(opened), self.account.balance), (1, 0))

    def test_alone_and_wrong(self):
        note("ran wrong")
        opened.append(self.account)
        self.assertEqual(len(opened), 2)

    def test_leaves_a_thread(self):
        threading.Thread(target=self.account.deposit).start()

    def test_deadlock(self):
        threading.Event().wait()

    @unittest.skip("not today")
    def test_skipped(self):
        raise AssertionError
