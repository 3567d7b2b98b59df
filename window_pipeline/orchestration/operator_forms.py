"""What a person fills in to launch one of the operator's jobs."""

import dagster as dg
from pydantic import Field


class Request(dg.Config):
    who: str = Field(description="Your name. The UI has no login, so it is taken on trust.")
    reason: str = Field(description="Why. It is kept in the ledger.")


class Adopt(Request):
    skip_files: int = Field(
        10, ge=0, le=35, description="The most files sent to one receiver since the copy."
    )
    force: bool = Field(False, description="Even if it looks like the original.")


class OnWindow(Request):
    window: str = Field(
        description="The window's id, such as payroll_20260302T130000Z, or its partition's key."
    )


class Reprocess(OnWindow):
    latest_config: bool = Field(False, description="Use today's actions and specs from here on.")
    files: list[str] = Field([], description="Inbox files to take, whatever their date.")
    override: list[str] = Field([], description="The ids of checks to pass.")
    resend: bool = Field(False, description="Send the delivered files a second time.")


class Release(OnWindow):
    file: str | None = Field(None, description="The file. Without lines: all of its duplicates.")
    lines: list[int] = Field([], description="The duplicates' lines.")


class OnDelivery(Request):
    delivery: str = Field(description="The delivery's id, such as payroll_20260302T130000Z-1.")


class Resolve(OnDelivery):
    # Optional, or the launchpad would scaffold the answer `true`.
    delivered: bool | None = Field(
        None, description="Needed: true if the receiver has it, false to send it again."
    )


class Export(OnDelivery):
    output: str = Field(
        description="An existing folder or a new file on the server, from the project's folder."
    )


class Decide(Request):
    delivery: str = Field(description="A delivery's id, or a window's for all that wait in it.")
    sha256: list[str] = Field([], description="What was shown for each file. Others are refused.")


class OnProfile(Request):
    profile: str = Field(description="The profile's id, such as payroll.")


class Maintain(Request):
    data_objects: list[str] = Field([], description="Their ids. With none, all.")


class Cancel(OnProfile):
    records: str | None = Field(None, description="FIELD=VALUE, such as paymentId=P17.")
    file: str | None = Field(None, description="Or else the name of an inbound file.")
    all: bool = Field(False, description="Every record that fits, if several do.")
    originator: str | None = Field(None, description="Only this client's records.")


class Dismiss(Request):
    item: str = Field(description="The attention item's id, such as att-3f9a1c07be.")


class Confirm(OnDelivery):
    settled: bool = Field(False, description="Its outstanding payments are paid, too.")
    lines: list[int] = Field([], description="With `settled`: only these payments or batches.")


class Reject(OnDelivery):
    force: bool = Field(False, description="Even if the bank has booked or returned some of it.")


class Match(Request):
    entry: str = Field(description="The entry's id, such as ent-3f9a1c07be5d2a40.")
    delivery: str | None = Field(None, description="The file with its payments.")
    lines: list[int] = Field([], description="Of payments or batch headers. With none, the file.")
    not_ours: bool = Field(False, description="In place of a delivery.")
    force: bool = Field(False, description="Even if the amounts differ.")


class Lift(Request):
    id: str = Field(description="That of a block or a change, such as blk-3f9a1c07be.")


class Reverse(OnProfile):
    records: str | None = Field(None, description="FIELD=VALUE, such as paymentId=P17.")
    delivery: str | None = Field(None, description="The payments of this file.")
    all: bool = Field(False, description="Every payment that fits, if several do.")
    originator: str | None = Field(None, description="Only this client's payments.")
    withdraw: str | None = Field(
        None, description="Or else the id of one that waits, to take it back."
    )
