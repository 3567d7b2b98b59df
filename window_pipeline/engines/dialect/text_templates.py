"""The functions on text and bytes that are one line of DuckDB. `templates.py` explains the rows."""

from __future__ import annotations

from window_pipeline.engines.dialect.values import failing, joined, stopping

_START = (
    "CASE WHEN {1} > 0 THEN {1} WHEN {1} < 0 THEN length({0}) + {1} + 1 WHEN {1} = 0 THEN 1 END"
)
_PAD = "CASE WHEN {2} = '' THEN left({0}, greatest({1}, 0)) ELSE %s({0}, {1}, {2}) END"
# DuckDB changes a letter's case to one letter, and Java to several.
_LONG = "".join(c for c in map(chr, (*range(0x2000), *range(0xFB00, 0xFB18))) if c.upper()[1:])
_CAPITALS = "string_split('" + " ".join(letter.upper() for letter in _LONG) + "', ' ')"
_UPPER = (
    f"CASE WHEN strlen(%s) > length(%s) AND regexp_matches(%s, '[{_LONG}]') THEN "
    "array_to_string(list_transform(string_split(%s, ''), lambda letter: "
    f"coalesce({_CAPITALS}[nullif(instr('{_LONG}', letter), 0)], upper(letter))), '') "
    "ELSE upper(%s) END"
)
_LOWER = (
    "lower(CASE WHEN strlen({0}) = length({0}) THEN {0} ELSE regexp_replace("
    r"replace({0}, 'İ', 'i' || chr(775)), '(\pL)Σ(\PL|$)', '\1ς\2', 'g') END)"
)
_TITLE = f"list_transform([{_UPPER.replace('%s', 'word[1]')}], lambda c: c[1] || lower(c[2:]))[1]"
_INITCAP = (
    f"array_to_string(list_transform(string_split({_LOWER}, ' '), lambda word: "
    f"{_TITLE} || word[2:]), ' ')"
)
_MASK = (
    "CASE WHEN {0} = '' THEN '' ELSE array_to_string(list_transform(string_split({0}, ''), "
    r"lambda letter: coalesce(CASE WHEN regexp_matches(letter, '\p{{Lu}}') THEN {1} "
    r"WHEN regexp_matches(letter, '\p{{Ll}}') THEN {2} WHEN regexp_matches(letter, '\p{{Nd}}') "
    "THEN {3} ELSE {4} END, letter)), '') END"
)
_MASKS = ("'X'", "'x'", "'n'", "NULL")
_OVERLAY = (
    "left({0}, greatest({2} - 1, 0)) || {1} || CASE WHEN {2} + LENGTH < 0 THEN "
    "right({0}, -({2} + LENGTH)) ELSE substring({0}, greatest({2} + LENGTH, 1)) END"
)
_BACKWARDS = "array_to_string(string_split({%d}, '')[:-:-1], '')"
_FROM_THE_END = f"string_split({_BACKWARDS % 0}, {_BACKWARDS % 1})[:-({{2}})]"
_DECODED = "list_transform([{0}], lambda bytes: TRY(decode(bytes)))[1]"
_LUHN = (
    r"CASE WHEN regexp_full_match({0}, '\d+') THEN list_sum(list_transform("
    "string_split(reverse({0}), ''), lambda digit, place: CASE WHEN place % 2 = 1 THEN digit::INT "
    "ELSE digit::INT * 2 % 10 + digit::INT // 5 END)) % 10 = 0 ELSE false END"
)
_BASE64 = r"rtrim(regexp_replace(base64({0}), '(.{{76}})', '\1' || chr(13) || chr(10), 'g'), BREAK)"
_BARE_BASE64 = "regexp_replace({0}, '[^A-Za-z0-9+/=]', '', 'g')"
_FROM_BASE64 = (
    f"CASE WHEN regexp_full_match({_BARE_BASE64}, "
    f"'([^=]{{{{4}}}})*([^=]{{{{2}}}}(==)?|[^=]{{{{3}}}}=?)?') "
    f"THEN from_base64(rpad({_BARE_BASE64}, ((length({_BARE_BASE64}) + 3) // 4 * 4)::INT, '=')) "
    f"ELSE {stopping('text that is not Base64')} END"
)
_URL_DECODED = (
    "CASE WHEN NOT regexp_matches({0}, '%($|.$|[^[:xdigit:]]|.[^[:xdigit:]])') THEN coalesce("
    f"TRY(url_decode(replace({{0}}, '+', ' '))), {stopping('an address that is not UTF-8')}) "
)


def _masking(count: int) -> str:
    """For so many arguments. Spark has a default for each of the others."""
    code = _MASK
    for place in range(count, 5):
        code = code.replace(f"{{{place}}}", _MASKS[place - 1])
    return code


TEXT_TEMPLATES = [
    ("upper ucase", "s s", _UPPER.replace("%s", "{0}")),
    ("lower lcase", "s s", _LOWER),
    ("initcap", "s s", _INITCAP),
    ("length char_length character_length len octet_length", "X i", "octet_length({0})"),
    ("length char_length character_length len", "s i", "length({0})"),
    ("octet_length", "s i", "strlen({0})"),
    ("bit_length", "x i", "8 * octet_length({0})"),
    ("trim btrim", "s s", "trim({0}, ' ')"),
    ("btrim", "ss s", "trim({0}, {1})"),
    ("ltrim", "s s", "ltrim({0}, ' ')"),
    ("ltrim", "ss s", "ltrim({1}, {0})"),
    ("rtrim", "s s", "rtrim({0}, ' ')"),
    ("rtrim", "ss s", "rtrim({1}, {0})"),
    ("lpad", "si s", "lpad({0}, {1}, ' ')"),
    ("lpad", "sis s!", _PAD % "lpad"),
    ("rpad", "si s", "rpad({0}, {1}, ' ')"),
    ("rpad", "sis s!", _PAD % "rpad"),
    ("substring substr", "si s!", f"substring({{0}}, greatest({_START}, 1))"),
    (
        "substring substr",
        "sii s!",
        f"substring({{0}}, greatest({_START}, 1), greatest({{2}} + least(({_START}) - 1, 0), 0))",
    ),
    ("left", "si s", "left({0}, {1} - least({1}, 0))"),
    ("right", "si s", "right({0}, {1} - least({1}, 0))"),
    ("overlay", "ssi s!", _OVERLAY.replace("LENGTH", "length({1})")),
    ("overlay", "ssii s!", _OVERLAY.replace("LENGTH", "if({3} < 0, length({1}), {3})")),
    ("replace", "ss s", "replace({0}, {1}, '')"),
    ("replace", "sss s", "replace({0}, {1}, {2})"),
    ("translate", "sss s", "translate({0}, {1}, {2})"),
    ("repeat", "si s", "repeat({0}, {1})"),
    ("space", "i s", "repeat(' ', {0})"),
    ("instr", "ss i", "instr({0}, {1})"),
    ("locate position", "ss i", "instr({1}, {0})"),
    (
        "locate position",
        "ssi i",
        "CASE WHEN {2} IS NULL THEN 0 WHEN {0} || {1} IS NULL THEN NULL WHEN {2} < 1 THEN 0 "
        "WHEN {0} = '' THEN 1 ELSE coalesce(nullif(instr({1}[{2}:], {0}), 0) + {2} - 1, 0) END",
    ),
    ("find_in_set", "ss i!", "coalesce(list_position(string_split({1}, ','), {0}), 0)"),
    ("contains", "ss b", "contains({0}, {1})"),
    ("startswith", "XX b", "starts_with(hex({0}), hex({1}))"),
    ("endswith", "XX b", "ends_with(hex({0}), hex({1}))"),
    ("startswith", "ss b", "starts_with({0}, {1})"),
    ("endswith", "ss b", "ends_with({0}, {1})"),
    (
        "split_part",
        "ssi s!",
        f"CASE WHEN {{2}} = 0 THEN {failing('split_part counts from 1, or back from -1.')} "
        "WHEN {1} = '' THEN if(abs({2}) = 1, {0}, '') ELSE split_part({0}, {1}, {2}) END",
    ),
    (
        "substring_index",
        "ssi s!",
        "CASE WHEN {1} = '' OR {2} = 0 THEN '' "
        f"WHEN {{2}} > 0 THEN {joined('string_split({0}, {1})[:{2}]', '{1}')} "
        f"ELSE right({{0}}, length({joined(_FROM_THE_END, '{1}')})) END",
    ),
    ("ascii", "s i", "ascii({0})"),
    ("chr char", "l s", "CASE WHEN {0} < 0 THEN '' ELSE chr(CAST({0} % 256 AS INTEGER)) END"),
    *(("mask", "s" * count + " s", _masking(count)) for count in range(1, 6)),
    ("luhn_check", "s b!", _LUHN),
    ("quote", "s s", r"'''' || replace({0}, '''', '\''') || ''''"),
    (
        "url_encode",
        "s s",
        "replace(replace(replace(url_encode({0}), '%20', '+'), '%2A', '*'), '~', '%7E')",
    ),
    ("url_decode", "s s!", f"{_URL_DECODED} ELSE {failing('An address has a stray %.')} END"),
    ("try_url_decode", "s s!", f"{_URL_DECODED} END"),
    ("is_valid_utf8", "x b!", f"{_DECODED} IS NOT NULL"),
    ("try_validate_utf8", "x s", _DECODED),
    ("validate_utf8", "x s", "decode({0})"),
    ("md5", "x s", "md5({0})"),
    ("sha sha1", "x s", "sha1({0})"),
    ("uuid", " s", "uuid()"),
    ("hex", "W s", "hex({0}::BIGINT)"),
    ("hex", "x s", "hex({0})"),
    ("bin", "l s", "bin({0})"),
    ("unhex", "s x", "CASE WHEN regexp_full_match({0}, '[[:xdigit:]]*') THEN unhex({0}) END"),
    ("base64", "x s", _BASE64.replace("BREAK", "chr(13) || chr(10)")),
    ("unbase64", "s x!", _FROM_BASE64),
]
