import threading

balance = 0


def deposit(amount):
    global balance
    balance += amount


clerks = [threading.Thread(target=deposit, args=[amount]) for amount in (1, 2)]
for clerk in clerks:
    clerk.start()
for clerk in clerks:
    clerk.join()
assert balance == 3, balance
