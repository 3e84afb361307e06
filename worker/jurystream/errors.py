from pydantic import ValidationError


class JurystreamError(Exception):
    """A failure that the user can act on. Its message names the cause and holds no post text."""


class FileError(JurystreamError):
    """A file of posts, votes or targets cannot be read."""


def describe(error: ValidationError) -> str:
    """The first faults, by field. Pydantic's own message would quote the input."""
    faults = error.errors(include_input=False, include_url=False)[:3]
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ").replace("Value error, ", "")
        for fault in faults
    )
