"""Run the README's example and compare what it prints. As a script, it checks an installation."""

import contextlib
import io
import re
from pathlib import Path


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def check_example():
    readme = Path(__file__).parents[1] / "README.md"
    (code,), (expected,) = blocks(readme, "python"), blocks(readme, "text")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    assert printed.getvalue() == expected, f"The example now prints:\n{printed.getvalue()}"


if __name__ == "__main__":
    check_example()
