"""Bug: instances take their numbers from an unlocked counter in the class."""

from _together import together


class Ticket:
    issued = 0

    def __init__(self):
        self.number = self.issued
        Ticket.issued = self.number + 1


together(Ticket, Ticket)
assert Ticket.issued == 2
