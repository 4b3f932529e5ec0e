"""Keep what was worked out for one kind of call, so that the next such call need not do it again."""

from collections.abc import Callable
from typing import Generic, TypeVar

Plan = TypeVar("Plan")

MOST_PLANS = 512
"""How many plans each cache keeps. A plan takes a few kilobytes, and holds no sample."""


class PlanCache(Generic[Plan]):
    """A bounded cache of plans. It needs no lock, as threads that miss together make equal plans."""

    def __init__(self) -> None:
        self._plans: dict[tuple[object, ...], Plan] = {}

    def __len__(self) -> int:
        return len(self._plans)

    def get(self, key: tuple[object, ...], make: Callable[[], Plan]) -> Plan:
        try:
            return self._plans[key]
        except KeyError:
            pass
        plan = make()
        if len(self._plans) >= MOST_PLANS:  # rare, and cheaper for every other call than an order of use
            self.clear()
        self._plans[key] = plan
        return plan

    def clear(self) -> None:
        self._plans.clear()
