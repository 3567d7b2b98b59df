"""The example plug-in of the first release stands for those that others wrote. Never edit it."""

import os
from pathlib import Path

from window_pipeline_tests import plugin
from window_pipeline_tests.harness import at

RELEASED = Path(__file__).with_name("released_plugin")


def test_its_format_and_action_type_run_unchanged(site, tmp_path):
    (site.root / "profiles" / "payroll.yaml").unlink()
    environment = plugin.install(tmp_path / "plugin", site.root, RELEASED)

    def close_with(day, claims):
        file = site.root / "data" / "claims" / f"{day}.txt"
        file.write_text(claims)
        os.utime(file, (at(f"{day}T09:00Z").timestamp(),) * 2)
        return site.spawn("run", "expenses", "--now", f"{day}T12:00Z", **environment)

    ended = close_with("2026-03-02", "claim=C1&amount=120.5\nclaim=C2&amount=much\n")
    assert ended.returncode == 0, ended.stderr
    ended = close_with("2026-03-09", "claim=C3&amount=500.01\n")
    assert (ended.returncode, "The total is over 500.00" in ended.stderr) == (1, True), ended.stderr
    (sent,) = site.files(site.root / "data" / "accounts")
    assert sent.read_text() == "claim=C1&amount=120.50\n"

    profile = site.root / "profiles" / "expenses.yaml"
    profile.write_text(profile.read_text().replace("amountField: amount", "amountField: claim"))
    assert "'claim' is not an AMOUNT field" in site.spawn("validate", **environment).stderr
