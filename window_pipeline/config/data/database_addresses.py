"""Which databases we write SQL for, as told by an address."""

from __future__ import annotations

import re

EXTRAS = {
    **dict.fromkeys(("postgres", "postgresql"), "postgres"),
    **dict.fromkeys(("mysql", "mariadb"), "mysql"),
    "sqlite": "",
}
"""By dialect, the extra that has its driver."""


def dialect_of(address: str) -> str | None:
    found = re.match(r"(?:jdbc:)?+(\w+)[+:]", address)
    return found[1] if found else None


def other_driver(address: str) -> str | None:
    """The driver that an address of MySQL names, unless it is the one that we test."""
    found = re.match(r"(?:mysql|mariadb)\+(?!pymysql:)(\w+)", address)
    return found[1] if found else None


def address_fault(address: str) -> tuple[str, str] | None:
    """A cause and its remedy."""
    dialect = dialect_of(address)
    if dialect is not None and dialect not in EXTRAS:
        return f"{dialect} is not supported", "Use PostgreSQL, MySQL, MariaDB or SQLite"
    if EXTRAS.get(dialect or "") != "mysql" or other_driver(address):
        return None
    for name in re.findall(r"[?&](\w+)=", address):
        if not name.islower():
            remedy = "Remove it. For TLS, write PyMySQL's: ?ssl_ca=FILE"
            return f"{name} is an option of Java's driver", remedy
    return None
