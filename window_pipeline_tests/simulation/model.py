"""The sender, the bank and the client, and the rules that the product must keep towards them.

The model shares no code with the product. It knows what was handed in and what people decided, and
reads what arrives.
"""

import hashlib
from collections import Counter, defaultdict

from window_pipeline_tests.harness import HEADER
from window_pipeline_tests.simulation.scheduler import Violation


def payments_in(content):
    """The id, cents and trace number of each entry of a NACHA file."""
    lines = content.decode("ascii").splitlines()
    entries = [(x[39:54].strip(), int(x[29:39]), x[79:94]) for x in lines if x.startswith("6")]
    control = next((line for line in lines if line.startswith("9")), None)
    total = sum(cents for _, cents, _ in entries)
    if control is None or int(control[31:43]) + int(control[43:55]) != total:
        raise Violation("torn", "the bank got part of a file")
    return entries


def digest(content):
    return hashlib.sha256(content).hexdigest()


class Model:
    def __init__(self, needs_approval):
        self.owed = {}
        """Cents, by the id of each valid payment that was handed in. A correction changes them."""
        self.dates = {}
        self.paid = Counter()
        self.approved = set()
        self.declined = set()
        """Each as its id and cents."""
        self.confirmed = set()
        """The digests of the confirmations that the client has."""
        self.handed_in = {}
        """The payments in each inbound file, by its digest."""
        self.during_pause = None
        """While the profile is paused: the digests of the files that were already on their way."""
        self._files_with = defaultdict(set)
        self._needs_approval = needs_approval
        self._numbers = set()

    def new_payments(self, count, random):
        ids = [f"P{len(self.owed) + n}" for n in range(count)]
        self.owed |= {one: random.randrange(1, 9_000) for one in ids}
        return ids

    def correct(self, ids):
        self.owed |= {one: self.owed[one] + 1 for one in ids}

    def file_of(self, ids, more=b""):
        rows = (
            f"{one},Payee,011000015,12345,{self.owed[one] / 100:.2f},"
            f"{self.dates.get(one, '2026-03-10')}\n"
            for one in ids
        )
        content = (HEADER + "".join(rows)).encode() + more
        self.handed_in[digest(content)] = set(ids)
        for one in ids:
            self._files_with[one, self.owed[one]].add(digest(content))
        return content

    def is_declined(self, payment, cents):
        """A sender may hand in a declined payment again, on purpose, in another file."""
        return (payment, cents) in self.declined and len(self._files_with[payment, cents]) == 1

    def receive(self, content):
        """The bank acts on a file as soon as it can see it."""
        entries = payments_in(content)
        for payment, cents, _ in entries:
            self.paid[payment] += 1
            if self.paid[payment] > 1:
                raise Violation("doubled", f"{payment} was paid twice")
            if not self._files_with[payment, cents]:
                raise Violation("invented", f"{payment} was not handed in with {cents} cents")
            if self.is_declined(payment, cents):
                raise Violation("overruled", f"{payment} was declined, and is paid")
        if self._needs_approval and digest(content) not in self.approved:
            raise Violation("unapproved", "the bank got bytes that nobody approved")
        if self.during_pause is not None and digest(content) not in self.during_pause:
            raise Violation("overruled", "a file was sent during a pause")
        day_and_modifier = content[23:29] + content[33:34]
        for number in (day_and_modifier, *(trace for *_, trace in entries)):
            if number in self._numbers:
                raise Violation("renumbered", f"{number} was used before")
            self._numbers.add(number)

    def has_seen(self, payment):
        return payment in self.paid

    def confirm(self, content):
        """The client takes each line to mean "paid"."""
        self.confirmed.add(digest(content))
        for line in content.decode().split()[1:]:
            payment, amount = line.split(",")
            if self.is_declined(payment, int(amount.replace(".", ""))):
                raise Violation("overruled", f"{payment} was declined, and is confirmed as paid")

    def unpaid(self):
        return sorted(self.owed.keys() - self.paid.keys())

    def lost(self):
        return [one for one in self.unpaid() if (one, self.owed[one]) not in self.declined]
