"""Remembers the results of a function whose arguments cannot be hashed."""

_MOST = 10_000


def remembered(function, key):
    """`key` takes the function's arguments. A call that raises is not remembered."""
    results = {}

    def recall(*arguments, **named):
        known = key(*arguments, **named)
        try:
            return results[known]
        except KeyError:
            pass
        if len(results) >= _MOST:
            results.clear()
        result = results[known] = function(*arguments, **named)
        return result

    return recall
