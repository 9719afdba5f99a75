"""Times as people read them."""

import time

from passgate.language import t


def clock(seconds: float) -> str:
    if seconds < 60:
        return t("{:.1f} s", seconds)
    minutes, rest = divmod(round(seconds), 60)
    return t("{} min {:02} s", minutes, rest) if minutes < 60 else t("{} h {:02} min", *divmod(minutes, 60))


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(timestamp))
