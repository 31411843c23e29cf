"""What code takes from its process or its day without being given it, as its names tell."""

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from hasrun._bytecode import Summary

_PRESENT = frozenset({"today", "now", "utcnow"})
_CALENDARS = frozenset({"date", "datetime", "Timestamp", "datetime64", "to_datetime"})
_FROM_TIME = frozenset({"strftime", "localtime", "gmtime", "ctime", "asctime"})
# A copy of a file has others.
FILE_FACTS = frozenset(
    {
        *(f"st_{which}time{unit}" for which in "amc" for unit in ("", "_ns")),
        *(f"get{which}time" for which in "amc"),
        "st_uid",
        "st_gid",
    }
)
# os.scandir gives sizes without a call that could be seen.
ENTRY_SIZES = frozenset({"scandir", "st_size"})
# Code without any of these needs no closer look.
NAMES = _PRESENT | _CALENDARS | _FROM_TIME | FILE_FACTS | ENTRY_SIZES


def asks_the_date(summary: Summary, namespace: Mapping[str, Any]) -> bool:
    names = summary.attributes
    if any(chain[0] == "time" and not _FROM_TIME.isdisjoint(chain) for chain in summary.chains):
        return True
    if _PRESENT.isdisjoint(names) and _PRESENT.isdisjoint(summary.strings):
        return False
    aliased = (namespace.get(chain[0]) for chain in summary.chains)
    return not _CALENDARS.isdisjoint(names) or any(
        isinstance(value, type) and value.__name__ in _CALENDARS for value in aliased
    )


def date() -> str:
    here, in_utc = (time.strftime("%Y-%m-%d", now) for now in (time.localtime(), time.gmtime()))
    return here if here == in_utc else f"{here}, and {in_utc} in UTC"


def _decimal() -> str:
    if not (decimal := sys.modules.get("decimal")):
        return ""
    context = decimal.getcontext()
    settings = (context.prec, context.rounding)
    return "" if settings == (28, decimal.ROUND_HALF_EVEN) else repr(settings)


def _matplotlib() -> str:
    matplotlib: Any = sys.modules.get("matplotlib")
    if not (defaults := getattr(matplotlib, "rcParamsDefault", None)):
        return ""
    # Asking rcParams itself for the backend would load one.
    changed = [
        (name, value)
        for name, value in dict.items(matplotlib.rcParams)
        if not name.startswith(("backend", "interactive")) and value != dict.get(defaults, name)
    ]
    return repr(sorted(changed)) if changed else ""


# By package, its settings that aren't the defaults. One that isn't imported yet has none.
SETTINGS: dict[str, Callable[[], str]] = {
    "decimal": _decimal,
    "matplotlib": _matplotlib,
    "seaborn": _matplotlib,
}
