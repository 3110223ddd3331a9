import pytest
from bank import Account, note, together

note("imported")


@pytest.fixture
def account():
    account = Account()
    yield account
    assert not account.lock.locked()


@pytest.mark.parametrize("count", [2, 3])
def test_safe(account, count):
    together(*[account.deposit_safely] * count)
    assert account.balance == count


def test_racy(account):
    together(account.deposit, account.deposit)
    assert account.balance == 2


def test_failing_thread():
    together(lambda: {}["missing"])


def test_files(tmp_path):
    together(lambda: (tmp_path / "a").mkdir(), lambda: (tmp_path / "b").mkdir())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_alone(capsys):
    note("ran alone")
    print("hello")
    assert capsys.readouterr().out == "hello\n"


def test_too_large(account):
    together(*[lambda: [account.deposit_safely() for _ in range(50)]] * 4)


@pytest.mark.skip(reason="not today")
def test_skipped():
    raise AssertionError
