"""Print the path of the newest Python that is on the PATH or that pyenv has installed."""

import os
import subprocess
import sys
from pathlib import Path


def version(python: Path) -> tuple[int, ...]:
    """Return the version of an interpreter; nothing for a pyenv shim that does not run."""
    answer = subprocess.run(
        [python, "-c", "import sys; print(*sys.version_info[:3])"], capture_output=True, text=True
    )
    return tuple(map(int, answer.stdout.split()))


pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
folders = [*pyenv.glob("versions/3.*/bin"), *map(Path, os.get_exec_path())]
found = [python for folder in folders for python in folder.glob("python3.[1-9][0-9]")]
print(max([Path(sys.executable), *found], key=version))
