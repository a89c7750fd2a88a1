"""What `sys.getrefcount` says of an object that has exactly one holder.

The count includes references that the call itself makes, and how many those are differs between
Python versions. So it is measured here, once for each way of asking.
"""

from sys import getrefcount


class _Holder:
    __slots__ = ("held",)

    def __init__(self) -> None:
        self.held = object()


def _count_attribute(holder: _Holder) -> int:
    return getrefcount(holder.held)


#: From `getrefcount(holder.attribute)`.
IN_ONE_ATTRIBUTE = _count_attribute(_Holder())
#: From `map(getrefcount, a_list)`.
IN_ONE_LIST = next(map(getrefcount, [object()]))
