"""Writes a list item's number in one of Word's formats, by whose names the other readers ask."""

import string

_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_RUSSIAN = "абвгдежзиклмнопрстуфхцчшщыэюя"
_ALPHABETS = {
    "lowerLetter": string.ascii_lowercase,
    "upperLetter": string.ascii_uppercase,
    "russianLower": _RUSSIAN,
    "russianUpper": _RUSSIAN.upper(),
    "chicago": "*†‡§",
}
_SEQUENCES = {
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ganada": "가나다라마바사아자차카타파하",
    "cardinalText": (
        *("One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten"),
        *("Eleven", "Twelve", "Thirteen", "Fourteen", "Fifteen", "Sixteen", "Seventeen"),
        *("Eighteen", "Nineteen", "Twenty"),
    ),
    "ordinalText": (
        *("First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh", "Eighth", "Ninth"),
        *("Tenth", "Eleventh", "Twelfth", "Thirteenth", "Fourteenth", "Fifteenth", "Sixteenth"),
        *("Seventeenth", "Eighteenth", "Nineteenth", "Twentieth"),
    ),
}
_CHINESE = {"chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCounting"}
_CHINESE_DIGITS = ["", *"一二三四五六七八九"]
_LARGEST = 3999


def spell(number: int, style: str) -> str:
    """In digits if the style is unknown, or has no such number."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if not 0 < number <= _LARGEST:
        return str(number)
    if style in _ALPHABETS:
        # After z come aa and bb.
        rounds, index = divmod(number - 1, len(_ALPHABETS[style]))
        return _ALPHABETS[style][index] * (rounds + 1)
    if number <= len(_SEQUENCES.get(style, "")):
        return _SEQUENCES[style][number - 1]
    if style in _CHINESE and number < 100:
        tens, units = divmod(number, 10)
        start = f"{_CHINESE_DIGITS[tens]}十".removeprefix("一") if tens else ""
        return start + _CHINESE_DIGITS[units]
    match style:
        case "lowerRoman":
            return _roman(number)
        case "upperRoman":
            return _roman(number).upper()
        case "ordinal":
            endings = {} if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}
            return f"{number}{endings.get(number % 10, 'th')}"
    return str(number)


def _roman(number: int) -> str:
    text = ""
    for value, letters in _ROMAN.items():
        count, number = divmod(number, value)
        text += letters * count
    return text
