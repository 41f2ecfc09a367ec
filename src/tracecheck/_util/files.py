"""Writing a file so that no reader ever sees half of it."""

import os
import stat


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Raises OSError. A device or a pipe, such as /dev/stdout, is written to directly."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:
            stream.write(data)
        return
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb") as stream:
            stream.write(data)
        if os.path.exists(target):
            os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(temporary, target)
    except BaseException:
        if os.path.exists(temporary):
            os.unlink(temporary)
        raise
