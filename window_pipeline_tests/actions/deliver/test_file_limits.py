from window_pipeline_tests.harness import CUT_OFF, WINDOW, entries
from window_pipeline_tests.single_payments import findings, rows, take, to_bank


def by_file(site):
    return [[one[39:54].strip() for one in entries(path)] for path in site.files()]


def test_a_file_stays_within_its_total_and_a_larger_record_is_withheld(site):
    site.set_action("send-to-bank", {"maxFileTotal": 100})
    take(
        site,
        "a.csv",
        rows(*((f"P{n}", a, 3) for n, a in enumerate((60, 40, "0.01", "100.01", 100)))),
        CUT_OFF,
    )
    assert by_file(site) == [["P0", "P1"], ["P2"], ["P4"]]
    assert (to_bank(site, WINDOW), findings(site)) == ({"delivered": 4, "withheld": 1}, [])
    assert "is above 100, the most in one file" in site.cli("status", WINDOW).stdout


def test_nacha_debits_go_in_a_file_of_their_own(site):
    site.set_action("send-to-bank", {"separateDebits": True})
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"].append({"name": "code"})
        spec["outbound"]["fieldMappings"][-1] = {
            "sourceField": "code",
            "targetField": "transactionCode",
        }
    lines = rows(("P1", 1, 3), ("P2", 2, 3), ("P3", 3, 3)).split()
    take(
        site,
        "a.csv",
        "".join(f"{a},{b}\n" for a, b in zip(lines, ("code", 22, 27, 32), strict=True)),
        CUT_OFF,
    )
    assert (by_file(site), findings(site)) == ([["P1", "P3"], ["P2"]], [])


def test_in_any_other_format_a_debit_is_a_negative_amount(site):
    site.set_action("send-to-bank", {"separateDebits": True, "maxFileTotal": 5})
    with site.editing("specs/payments.yaml") as spec:
        del spec["outbound"], spec["validationRules"]
    take(site, "a.csv", rows(("P1", 1, 3), ("P2", -4, 3), ("P3", 3, 3), ("P4", -2, 3)), CUT_OFF)
    ids = [[line.split(",")[0] for line in path.read_text().split()[1:]] for path in site.files()]
    assert sorted(ids) == [["P1", "P3"], ["P2"], ["P4"]]
