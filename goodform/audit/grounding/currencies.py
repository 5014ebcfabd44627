"""Patterns for the currency that a document writes beside an amount."""

_CODES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|"
    "MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_ABBREVIATIONS = "RM|Rp|RP|Rs|RS|Fr|kr|Kr|zł|Kč|Ft"

# For the `regex` module. A symbol may name its country, as in US$.
CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|(?<!\p{{L}})(?:{_CODES}|{_ABBREVIATIONS})(?!\p{{L}})\.?)"
