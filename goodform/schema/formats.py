"""The string formats that goodform asserts, each as a pattern of the whole string."""

from goodform.regular.pattern import Pattern, pattern

_HEX = "[0-9a-fA-F]"
_MULTIPLE_OF_4 = "(?:0[48]|[2468][048]|[13579][26])"
# Days 1 to 28 of any month, the later days of the months that have them, or a leap day.
_DATE = (
    r"(?:(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    rf"|(?:\d\d{_MULTIPLE_OF_4}|{_MULTIPLE_OF_4}00)-02-29)"
)
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}:[0-5]\d(?:\.\d{{1,12}})?(?:Z|[+-]{_CLOCK})"

_COUNT = r"\d{1,12}"
_SECONDS = rf"{_COUNT}(?:\.{_COUNT})?S"
_TIME_SPAN = f"T(?:{_COUNT}H(?:{_COUNT}M)?(?:{_SECONDS})?|{_COUNT}M(?:{_SECONDS})?|{_SECONDS})"
_DATE_SPAN = f"(?:{_COUNT}Y(?:{_COUNT}M)?(?:{_COUNT}D)?|{_COUNT}M(?:{_COUNT}D)?|{_COUNT}D)"
# With a sign and a fraction of a second, as pydantic writes a timedelta.
_DURATION = f"-?P(?:{_DATE_SPAN}(?:{_TIME_SPAN})?|{_TIME_SPAN}|{_COUNT}W)"

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
# These follow the grammar in RFC 3986, section 3.2.2.
_H16 = f"{_HEX}{{1,4}}"
_LAST_32 = f"(?:{_H16}:{_H16}|{_IPV4})"
_IPV6 = "|".join(
    [
        f"(?:{_H16}:){{6}}{_LAST_32}",
        f"::(?:{_H16}:){{5}}{_LAST_32}",
        *(f"(?:(?:{_H16}:){{0,{n}}}{_H16})?::(?:{_H16}:){{{4 - n}}}{_LAST_32}" for n in range(5)),
        f"(?:(?:{_H16}:){{0,5}}{_H16})?::{_H16}",
        f"(?:(?:{_H16}:){{0,6}}{_H16})?::",
    ]
)
_NON_ASCII = r"\u00a0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\u{10000}-\u{efffd}"
_POINTER = "(?:/(?:[^/~]|~[01])*)*"
_VARIABLE = rf"(?:\w|%{_HEX}{{2}})+(?:\.(?:\w|%{_HEX}{{2}})+)*(?::[1-9]\d{{0,3}}|\*)?"


def _host(more_letters: str = "") -> str:
    edge = f"[a-zA-Z0-9{more_letters}]"
    label = f"{edge}(?:[a-zA-Z0-9{more_letters}-]{{0,61}}{edge})?"
    return rf"{label}(?:\.{label})*"


def _email(more_letters: str = "") -> str:
    atom = rf"[\w!#$%&'*+/=?^`{{|}}~{more_letters}-]+"
    return rf"{atom}(?:\.{atom})*@{_host(more_letters)}"


def _uri(more_letters: str = "", *, relative: bool = False) -> str:
    def character(more: str) -> str:
        """One character that any part of a URI may hold, or one of `more`."""
        return rf"(?:[\w.~!$&'()*+,;={more_letters}{more}-]|%{_HEX}{{2}})"

    authority = rf"//(?:{character(':')}*@)?(?:\[(?:{_IPV6})\]|{character('')}*)(?::\d{{0,5}})?"
    path = f"(?:/{character(':@/')}*)?"
    start = f"[a-zA-Z][a-zA-Z0-9+.-]*:(?:{authority}{path}|/?(?:{character(':@')}+{path})?)"
    if relative:
        start += f"|{authority}{path}|/(?:{character(':@')}+{path})?|(?:{character('@')}+{path})?"
    return rf"(?:{start})(?:\?{character(':@/?')}*)?(?:#{character(':@/?')}*)?"


_PATTERNS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "duration": _DURATION,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "ipv4": _IPV4,
    "ipv6": _IPV6,
    "hostname": f"(?=.{{1,253}}$){_host()}",
    "idn-hostname": f"(?=.{{1,253}}$){_host(_NON_ASCII)}",
    "email": _email(),
    "idn-email": _email(_NON_ASCII),
    "uri": _uri(),
    "uri-reference": _uri(relative=True),
    "iri": _uri(_NON_ASCII),
    "iri-reference": _uri(_NON_ASCII, relative=True),
    "uri-template": (
        rf"(?:[^\x00-\x20\x7f\"'%<>\\^`{{|}}]|%{_HEX}{{2}}"
        rf"|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
    ),
    "json-pointer": _POINTER,
    "relative-json-pointer": rf"(?:0|[1-9]\d{{0,8}})(?:#|{_POINTER})",
}

FORMATS = (*_PATTERNS, "regex")
"""Any other format is an annotation, as the specification has it."""


def format_pattern(name: str) -> Pattern | None:
    return pattern(_PATTERNS[name], whole=True) if name in _PATTERNS else None
