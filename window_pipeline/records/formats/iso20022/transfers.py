"""Records to credit transfers. Only a name is shortened; what else does not fit is withheld."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_iso20022 import Iso20022Settings
from window_pipeline.records.arrays import blank_to_null, joined, mismatches, scalar, unless, where
from window_pipeline.records.formats.iso20022 import identifiers
from window_pipeline.records.formats.iso20022.payments import ADDRESS, US_ROUTING
from window_pipeline.records.formats.xml.markup import branch, leaf, reject_forbidden, together
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.capitals import keeping_capitals
from window_pipeline.records.write.bank_rules import BankRule, Columns, DateRules
from window_pipeline.windows.calendars import banking_day_after

# The staged columns.
OPENING = "opening"  # the transfer, up to its end-to-end id
END_TO_END = "end to end"  # null for one that is to get an id
REST = "rest"
AMOUNT = "amount"
BLOCK = "block"  # date, currency and a debit's sequence type. The writer adds the originator

_LARGEST, _LARGEST_IN_SEPA = Decimal("999999999999.999"), Decimal("999999999.99")
_SEPA_SET = "A-Za-z0-9/?:().,'+ -"
_OUTSIDE_SEPA = re.compile(f"[^{_SEPA_SET}]")
_WIDTHS = {"Street": 70, "Building": 16, "PostalCode": 16}
_FORMS = {
    "currency": (identifiers.CURRENCY, "three letters"),
    "Bic": (identifiers.BIC, "a BIC of 8 or 11 letters and digits"),
    "Country": (identifiers.COUNTRY, "two letters"),
    "purposeCode": (identifiers.CODE, "a code of up to four letters and digits"),
    "ClearingSystem": ("[A-Z]{1,5}", "a code of up to five letters"),
    "creditorReferenceType": (identifiers.REFERENCE, "up to 35 characters of plain ASCII"),
}
_CALENDARS = ("US_FED", "TARGET2")  # for dollars, and for the rest
# ISO's own types of reference. Any other is a proprietary one.
_REFERENCE_CODES = pa.array(["RADM", "RPIN", "FXDR", "DISP", "PUOR", "SCOR"])


def bank(settings: Iso20022Settings, bic: pa.Array, system: pa.Array, code: pa.Array) -> pa.Array:
    """What goes into FinInstnId."""
    member = branch("ClrSysMmbId", leaf("ClrSysId/Cd", system), leaf("MmbId", code))
    return together(
        leaf("BIC" if settings.version.endswith(("02", "03")) else "BICFI", bic), member
    )


def account(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """What goes into an account's element, and each account that is an IBAN."""
    compact = pc.ascii_upper(pc.replace_substring(text, " ", ""))
    iban = unless(mismatches(compact, f"^{identifiers.IBAN}$"), compact)
    return pc.coalesce(leaf("Id/IBAN", iban), leaf("Id/Othr/Id", text)), iban


def in_sepa_letters(text: str) -> str:
    from anyascii import anyascii

    spelled = keeping_capitals(anyascii, text).replace("&", "+")
    return _OUTSIDE_SEPA.sub(".", spelled).strip() or "."


class Rules:
    """Those that differ from bank to bank."""

    def __init__(self, settings: Iso20022Settings, today: date, kind: type[Transfers]) -> None:
        self.dates = DateRules(settings, kind.date_field, today)
        self.latest = [self.dates.latest(name, settings.banking_days_ahead) for name in _CALENDARS]
        reason = f"or {kind.party}Country is empty, and an address needs both"
        self.address = BankRule(
            "partialAddress", settings.partial_address, f"{kind.party}Town", reason
        )
        reason = "is that of an earlier payment in the file"
        self.repeated_id = BankRule(
            "repeatedEndToEndId", settings.repeated_end_to_end_id, "endToEndId", reason
        )
        self.all = (*self.dates.rules, self.address, self.repeated_id)


class Transfers:
    """One batch."""

    party, date_field = "creditor", "executionDate"
    """The other party's role starts the names of its fields."""

    def __init__(
        self,
        settings: Iso20022Settings,
        rules: Rules,
        columns: Mapping[str, pa.Array],
        faults: Faults,
    ) -> None:
        self._settings = settings
        self._rules = rules
        self._columns = columns
        self._faults = faults

    def staged(self, closing_day: date) -> Mapping[str, pa.Array]:
        currency = self._currency()
        amount = joined('<Amt><InstdAmt Ccy="', currency, '">', self._amount(currency))
        opening = self._opening("CdtTrfTxInf")
        agent, creditor_account, iban = self._account()
        name, (address, address_notes) = self._name(), self._address()
        rest = together(
            joined("</EndToEndId></PmtId>", amount, "</InstdAmt></Amt>"),
            branch("CdtrAgt/FinInstnId", agent),
            branch("Cdtr", leaf("Nm", name), address),
            branch("CdtrAcct", creditor_account),
            leaf("Purp/Cd", self._code("purposeCode")),
            self._remittance(iban),
        )
        days, date_notes = self._days(currency, closing_day)
        return {
            OPENING: opening,
            **self._end_to_end(),
            REST: joined(rest, "</CdtTrfTxInf>\n"),
            AMOUNT: self._columns["amount"],
            BLOCK: joined(days.cast(pa.string()), " ", currency),
            **address_notes,
            **date_notes,
        }

    def _currency(self) -> pa.Array:
        return pc.coalesce(self._code("currency"), scalar(self._settings.currency))

    def _opening(self, tag: str) -> pa.Array:
        instruction = leaf("InstrId", self._reference("instructionId"))
        return joined(f"<{tag}><PmtId>", pc.coalesce(instruction, scalar("")), "<EndToEndId>")

    def _end_to_end(self) -> Columns:
        ids = self._reference("endToEndId")
        return {END_TO_END: ids, **self._rules.repeated_id.unique(ids)}

    def _days(self, currency: pa.Array, closing_day: date) -> tuple[pa.Array, Columns]:
        days, in_dollars = self._columns[self.date_field], pc.equal(currency, scalar("USD"))
        if days.null_count:
            usual = (banking_day_after(name, closing_day) for name in _CALENDARS)
            days = pc.coalesce(days, pc.if_else(in_dollars, *usual))
        latest = pc.if_else(in_dollars, *self._rules.latest)
        return days, self._rules.dates.check(days, latest, self._faults)

    def _amount(self, currency: pa.Array) -> pa.Array:
        amounts, reject = self._columns["amount"], self._faults.reject
        largest = _LARGEST_IN_SEPA if self._settings.is_sepa else _LARGEST
        reject(pc.less_equal(amounts, pa.scalar(Decimal(0))), "amount", "is not above zero")
        reason = f"is above {largest:,}, the most in one payment"
        reject(pc.greater(amounts, pa.scalar(largest)), "amount", reason)
        if self._settings.is_sepa:
            reject(pc.not_equal(currency, scalar("EUR")), "currency", "is not EUR, as SEPA demands")
        full = amounts.cast(pa.string())
        none, three = (
            pc.is_in(currency, pa.array(codes.split()))
            for codes in (identifiers.NO_DECIMALS, identifiers.THREE_DECIMALS)
        )
        is_exact = pc.or_(
            three, pc.if_else(none, pc.ends_with(full, ".000"), pc.ends_with(full, "0"))
        )
        reason = "has more decimals than its currency, and is never rounded"
        reject(pc.invert(is_exact), "amount", reason)
        whole, cents = (pc.utf8_slice_codeunits(full, 0, -spare) for spare in (4, 1))
        return pc.if_else(three, full, pc.if_else(none, whole, cents))

    def _account(self) -> tuple[pa.Array, pa.Array, pa.Array]:
        """The markup of the bank and of the account, and each account that is an IBAN."""
        party = self.party
        reject, routing = self._faults.reject, self._columns[f"{party}RoutingNumber"]
        markup, iban = account(self._columns[f"{party}Account"])
        is_sepa = self._settings.is_sepa
        wrong = [
            text and identifiers.iban_fault(text, is_sepa=is_sepa) for text in iban.to_pylist()
        ]
        self._faults.explain(pa.array(wrong, pa.string()), f"{party}Account")
        if is_sepa:
            reject(iban.is_null(), f"{party}Account", "is not an IBAN, as SEPA demands")
        elif iban.null_count:
            others = unless(iban.is_valid(), self._columns[f"{party}Account"])
            lettered = unless(mismatches(others, r"^\W*[A-Za-z]{2}"), others).dictionary_encode()
            slips = map(identifiers.is_mistyped_iban, lettered.dictionary.to_pylist())
            is_slip = pc.fill_null(pa.array(slips, pa.bool_()).take(lettered.indices), False)
            reject(is_slip, f"{party}Account", "seems to be a mistyped IBAN. Give the IBAN alone")
        code, system = self._reference(f"{party}BankCode"), self._code(f"{party}ClearingSystem")
        reason = f"is given beside {party}RoutingNumber, and a payment names one bank code"
        reject(pc.and_(code.is_valid(), routing.is_valid()), f"{party}BankCode", reason)
        system = pc.if_else(routing.is_valid(), scalar(US_ROUTING), unless(code.is_null(), system))
        agent = bank(self._settings, self._code(f"{party}Bic"), system, pc.coalesce(routing, code))
        reason = f"is no IBAN, so it needs {party}RoutingNumber, {party}Bic or {party}BankCode"
        reject(pc.and_(iban.is_null(), agent.is_null()), f"{party}Account", reason)
        return agent, markup, iban

    def _name(self) -> pa.Array:
        party = self.party
        names = self._words(f"{party}Name")
        self._faults.reject(names.is_null(), f"{party}Name", "is empty")
        names = pc.utf8_slice_codeunits(names, 0, 70 if self._settings.is_sepa else 140)
        return pc.utf8_rtrim_whitespace(names)

    def _address(self) -> tuple[pa.Array, Columns]:
        party = self.party
        parts = {
            name: self._code(party + name)
            if name in _FORMS
            else self._fitting(party + name, _WIDTHS.get(name, 35))
            for name in ADDRESS
        }
        markup = branch("PstlAdr", *map(leaf, ADDRESS.values(), parts.values()))
        lacks_one = pc.or_(parts["Town"].is_null(), parts["Country"].is_null())
        is_partial = pc.and_(markup.is_valid(), lacks_one)
        return markup, self._rules.address.check(is_partial, self._faults)

    def _remittance(self, iban: pa.Array) -> pa.Array:
        text = self._fitting("remittanceInformation", 140)
        reference, kind = self._typed_reference(iban)
        if self._settings.is_sepa:
            reason = "is given beside remittanceInformation, and SEPA takes only one of them"
            both = pc.and_(text.is_valid(), reference.is_valid())
            self._faults.reject(both, "creditorReference", reason)
            is_other = pc.not_equal(kind, scalar("SCOR"))
            self._faults.reject(is_other, "creditorReferenceType", "is not SCOR, as SEPA demands")
        kind = pc.if_else(pc.is_in(kind, _REFERENCE_CODES), leaf("Cd", kind), leaf("Prtry", kind))
        typed = joined(branch("Tp/CdOrPrtry", kind), leaf("Ref", reference))
        return branch("RmtInf", leaf("Ustrd", text), branch("Strd/CdtrRefInf", typed))

    def _typed_reference(self, iban: pa.Array) -> tuple[pa.Array, pa.Array]:
        """A QR-IBAN and a QR reference come together, or not at all."""
        reject, reference = self._faults.reject, self._columns["creditorReference"]
        to_qr_iban = pc.fill_null(pc.match_substring_regex(iban, f"^{identifiers.QR_IBAN}"), False)
        if to_qr_iban.true_count:
            # A bill prints it in groups, as it does the IBAN.
            reference = pc.if_else(to_qr_iban, pc.replace_substring(reference, " ", ""), reference)
        reference = self._reference("creditorReference", reference)
        usual = pc.if_else(to_qr_iban, scalar("QRR"), scalar("SCOR"))
        kind = unless(reference.is_null(), pc.coalesce(self._code("creditorReferenceType"), usual))
        is_qr = pc.fill_null(pc.equal(kind, scalar("QRR")), False)
        reason = "is no QR reference, which a QR-IBAN needs: 27 digits, the last the check digit"
        reject(pc.and_not(to_qr_iban, is_qr), "creditorReference", reason)
        at = where(pc.and_(to_qr_iban, is_qr))
        wrong = [not identifiers.is_qr_reference(text) for text in reference.take(at).to_pylist()]
        self._faults.within(at).reject(pa.array(wrong, pa.bool_()), "creditorReference", reason)
        reason = "is QRR, which only a payment to a QR-IBAN may have"
        reject(pc.and_not(is_qr, to_qr_iban), "creditorReferenceType", reason)
        return reference, kind

    def _code(self, field: str) -> pa.Array:
        text = blank_to_null(pc.ascii_upper(pc.utf8_trim_whitespace(self._columns[field])))
        pattern, expected = _FORMS.get(field) or _FORMS[field.removeprefix(self.party)]
        self._faults.reject(mismatches(text, f"^{pattern}$"), field, f"is not {expected}")
        return text

    def _reference(self, field: str, given: pa.Array | None = None) -> pa.Array:
        """A value that identifies something is written unchanged, or not at all."""
        text = blank_to_null(self._columns[field] if given is None else given)
        reason = (
            "is not up to 35 characters of plain ASCII without spaces around them, "
            "and is never shortened or changed"
        )
        self._faults.reject(mismatches(text, f"^{identifiers.REFERENCE}$"), field, reason)
        if self._settings.is_sepa:
            wrong = pc.match_substring_regex(text, f"[^{_SEPA_SET}]|^/|//|/$")
            reason = "holds a sign or a slash that SEPA forbids there, and is never changed"
            self._faults.reject(wrong, field, reason)
        return text

    def _fitting(self, field: str, width: int) -> pa.Array:
        text = self._words(field)
        reason = f"is longer than {width} characters, and is never shortened"
        self._faults.reject(pc.greater(pc.utf8_length(text), scalar(width)), field, reason)
        return text

    def _words(self, field: str) -> pa.Array:
        reject_forbidden(self._columns[field], field, self._faults)
        text = pc.replace_substring_regex(self._columns[field], r"[\t\r\n]+", " ")
        text = blank_to_null(pc.utf8_trim_whitespace(text))
        is_foreign = pc.fill_null(pc.match_substring_regex(text, _OUTSIDE_SEPA.pattern), False)
        if not self._settings.is_sepa or not is_foreign.true_count:
            return text
        spelled = map(in_sepa_letters, text.filter(is_foreign).to_pylist())
        return pc.replace_with_mask(text, is_foreign, pa.array(spelled, pa.string()))
