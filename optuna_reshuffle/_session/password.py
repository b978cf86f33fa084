"""Keep the password of a database URL out of whatever is shown or saved."""

import re

_IN_ADDRESS = re.compile(r"(?<=/)([^:/]*):.*@")
_IN_QUERY = re.compile(r"(?<=[?&;])(\w*password|passwd|pwd|odbc_connect)=[^&;]*", re.IGNORECASE)


class Url(str):
    """A storage's URL that prints without its password, also inside another estimator's repr."""

    def __repr__(self) -> str:
        return repr(_IN_QUERY.sub(r"\1=***", _IN_ADDRESS.sub(r"\1:***@", self)))


def has_password(storage: object) -> bool:
    return isinstance(storage, str) and without_password(storage) != storage


def mentions_password(pickled: bytes) -> bool:
    """Whether a storage's pickle has a URL with a password, or an option that is named like one."""
    return bool(re.search(rb"://[^/:]*:[ -~]*@|passw(or)?d|[pP]wd=|PWD=", pickled))


def without_password(url: str) -> str:
    if url.startswith(("sqlite", "/", ".")):  # a file's name may look like anything
        return str(url)
    return _IN_QUERY.sub("", _IN_ADDRESS.sub(r"\1@", url))
