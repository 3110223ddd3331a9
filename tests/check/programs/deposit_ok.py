import threading

balance = 0
guard = threading.Lock()


def deposit(amount):
    global balance
    with guard:
        balance += amount


clerks = [threading.Thread(target=deposit, args=[amount]) for amount in (1, 2)]
for clerk in clerks:
    clerk.start()
for clerk in clerks:
    clerk.join()
assert balance == 3, balance
