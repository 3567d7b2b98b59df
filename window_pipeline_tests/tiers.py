"""Which tests are `slow`: `make test` leaves those out, and `make test-all` runs them.

Some whole files, and each test that uses a server program, are marked here. One that is slow for
another reason, such as starting Dagster's daemon, carries `@pytest.mark.slow`.
"""

SERVER_FIXTURES = {
    "azurite_server",
    "browser",
    "gcs_server",
    "gnupg",
    "mariadb_server",
    "minio_server",
    "mock_bank",
    "mysql_server",
    "pgbouncer_server",
    "postgres_server",
    "proftpd_server",
    "rclone_server",
    "sftp_server",
}
# These fixtures choose a server by their parameter, so pytest cannot see it beforehand.
SERVER_PARAMETERS = {
    "end": ("postgres", "mysql", "mariadb"),
    "engine": ("standalone", "connect"),
    "kind": ("POSTGRES", "MYSQL", "MARIADB"),
    "place": ("sftp", "ftps", "rclone", "s3", "gcs", "adls"),
    "unbuilt": ("postgresql",),
}
SLOW_PATHS = (
    # These start a process for each of many commands.
    "cli/test_terminal.py",
    "test_released_plugin.py",
    "test_tutorial.py",
    # Each of these runs whole flows, through Dagster, a table format or days of windows.
    "actions/answers/",
    "actions/data/",
    "api/",
    "channels/streams/test_contract.py",
    "cli/test_commands.py",
    "engines/test_snowpark.py",
    "operations/test_decline.py",
    "operations/test_encrypt.py",
    "operations/test_prune.py",
    "operations/test_reverse.py",
    "orchestration/",
    "simulation/",
    "tables/test_history.py",
    "test_runbook.py",
)
# Started first, so that no worker is left with minutes of work when the others have ended.
LONGEST = (
    "browser/",
    "engines/test_engines.py",
    "simulation/",
    "orchestration/",
    "runtime/test_crashes.py",
    "test_partners_example.py",
    "api/",
)


def is_slow(item):
    return _path(item).startswith(SLOW_PATHS) or _uses_a_server(item)


def _uses_a_server(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return bool(SERVER_FIXTURES.intersection(item.fixturenames)) or any(
        parameters[name] in values
        for name, values in SERVER_PARAMETERS.items()
        if name in parameters
    )


def starting_order(item):
    path = _path(item)
    return next((n for n, start in enumerate(LONGEST) if path.startswith(start)), len(LONGEST))


def _path(item):
    return item.nodeid.removeprefix(f"{__package__}/")
