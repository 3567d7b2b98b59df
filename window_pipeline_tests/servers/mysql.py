"""MySQL or MariaDB, with one user who needs a password. Its defaults are lax, as many are."""

import getpass
import secrets
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from window_pipeline_tests.servers.programs import free_port, library, program, running, wait_until


@dataclass(frozen=True)
class MySql:
    dialect: str
    port: int
    password: str

    @contextmanager
    def connect(self, name=None):
        """It gives something whose `execute` returns a cursor, as the other drivers' does."""
        login = {"user": "tester", "password": self.password, "database": name}
        with library("pymysql").connect(
            host="127.0.0.1", port=self.port, autocommit=True, **login
        ) as db:

            def execute(statement, values=None):
                (cursor := db.cursor()).execute(statement, values)
                return cursor

            db.execute = execute
            yield db

    def url(self, name, port=None):
        return f"{self.dialect}://tester@127.0.0.1:{port or self.port}/{name}"

    def new_database(self):
        name = f"db_{secrets.token_hex(6)}"
        with self.connect() as db:
            db.execute(f"CREATE DATABASE {name}")
        return name


@contextmanager
def mysql_server(dialect):
    pymysql, server = library("pymysql"), MySql(dialect, free_port(), secrets.token_hex())

    def is_ready():
        with suppress(pymysql.OperationalError), server.connect():
            return True
        return False

    with tempfile.TemporaryDirectory(prefix=f"{dialect}-") as name:
        folder = Path(name)
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        options += ["--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF"]
        if dialect == "mysql":
            options += ["--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF"]
            create = [program("mysqld"), *options, "--initialize-insecure"]
        else:
            create = [program("mariadb-install-db"), *options, "--skip-test-db"]
        subprocess.run(create, check=True, capture_output=True)
        (folder / "start.sql").write_text(
            f"CREATE USER tester@'127.0.0.1' IDENTIFIED BY '{server.password}';\n"
            "GRANT ALL ON *.* TO tester@'127.0.0.1';\n"
        )
        options += ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/s"]
        options += [f"--init-file={folder}/start.sql", "--skip-name-resolve"]
        options += ["--sql-mode=", "--default-time-zone=+05:00"]
        with running([program(f"{dialect}d"), *options], server.port, folder / "log") as process:
            wait_until(is_ready, process, folder / "log")
            yield server
