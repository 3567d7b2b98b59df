"""What each command's --help ends with."""

_WINDOW = "payroll_20260302T130000Z"
_DELIVERY = f"{_WINDOW}-1"

EXAMPLES = {
    "init": ["init acme", "init clients --example bureau"],
    "validate": ["validate --connect"],
    "calendar": ["calendar payroll --from 2026-12-21 --count 5"],
    "parse": ["parse payments samples/payments-1.csv"],
    "infer": ["infer samples/payments-1.csv"],
    "schemas": ["schemas"],
    "tick": ["tick", "tick --now 2030-01-02T17:00:00-05:00 --dry-run"],
    "run": ["run payroll --dry-run", f"run payroll --window {_WINDOW}", "run --select ids:sum-up"],
    "dev": ["dev --port 3100"],
    "serve": ["serve --port 8080"],
    "status": ["status --watch", "status --strict", f"status {_WINDOW}"],
    "show": ["show daily-summary --limit 10"],
    "query": ["query 'select count(*) as n from payments'"],
    "maintain": ["maintain --dry-run", "maintain payments"],
    "pause": ["pause payroll --reason 'The bank is changing its server'"],
    "resume": ["resume payroll"],
    "dismiss": ["dismiss att-3f9a1c07be --reason 'The client has sent a new file'"],
    "trigger": [f"trigger {_WINDOW}"],
    "close": [f"close {_WINDOW} --reason 'Early cut-off'"],
    "reprocess": [f"reprocess {_WINDOW}", f"reprocess {_WINDOW} --latest-config"],
    "cancel": ["cancel payroll paymentId=P17", "cancel payroll --file march.csv"],
    "release": [f"release {_WINDOW} --file a.csv --line 7 --reason 'A second bonus'"],
    "resolve": [f"resolve {_DELIVERY} --delivered --reason 'The bank has it'"],
    "export": [f"export {_DELIVERY} --output ."],
    "approve": [f"approve {_DELIVERY} --sha256 9f86d081884c7d65"],
    "decline": [f"decline {_DELIVERY} --reason 'The total is wrong'"],
    "trace": ["trace payroll paymentId=P002"],
    "outstanding": ["outstanding", f"outstanding --delivery {_DELIVERY} --json"],
    "settled": ["settled payroll", "settled --twice"],
    "returns": ["returns --originator bakery", "returns --rates"],
    "unmatched": ["unmatched --all"],
    "blocks": ["blocks payroll"],
    "confirm": [f"confirm {_DELIVERY} --reason 'The portal shows it'"],
    "reject": [f"reject {_DELIVERY} --reason 'The bank called'"],
    "match": [f"match ent-3f9a1c07be5d2a40 {_DELIVERY} --line 4 --reason 'The names agree'"],
    "lift": ["lift blk-3f9a1c07be --reason 'The account is open again'"],
    "reverse": ["reverse payroll paymentId=P17", f"reverse payroll --delivery {_DELIVERY}"],
    "review": [f"review {_DELIVERY}"],
    "users add": ["users add ann --role approver"],
    "users remove": ["users remove ann --reason 'Has left'"],
    "users list": ["users list"],
    "evidence": ["evidence --day 2026-03-02 --output day.zip", "evidence --verify day.zip"],
    "encrypt": ["encrypt", "encrypt --old-key-ref env:OLD_STATE_KEY"],
    "audit": ["audit"],
    "prune": ["prune"],
    "backup": ["backup /backups/2026-03-02"],
    "restore": ["restore /backups/2026-03-02"],
    "adopt": ["adopt --reason 'The old host is switched off'"],
    "move-state": ["move-state"],
}


def epilog(command: str) -> str:
    lines = EXAMPLES.get(command.replace("_", "-"), [])
    title = "Examples:" if lines[1:] else "Example:"
    return "\n\n".join([title, *(f"window-pipeline {line}" for line in lines)])
