"""A property that is worked out when it is first read."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property:
        """Python's `cached_property` without the lock of 3.11, which `torch.compile` refuses."""

        def __init__(self, function: Any) -> None:
            self.function, self.__doc__ = function, function.__doc__

        def __get__(self, instance: Any, owner: type) -> Any:
            if instance is None:
                return self
            value = self.function(instance)
            setattr(instance, self.function.__name__, value)
            return value
