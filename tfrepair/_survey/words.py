"""Times and shares in words. The page's `words.js` spells them alike."""


def duration(seconds: float | None) -> str:
    """Hours are the largest unit, since that is how machines are paid for."""
    if seconds is None:
        return ""
    unit, length = ("h", 3600) if seconds >= 3600 else ("min", 60) if seconds >= 120 else ("s", 1)
    number = seconds / length
    return f"{number:,.0f} {unit}" if number >= 99.95 else f"{round(number, 1):g} {unit}"


def percent(share: float | None) -> str:
    """Only a whole share is spelled 100%."""
    if share is None:
        return ""
    return f"{min(share, 0.99) if share < 1 else share:.0%}"
