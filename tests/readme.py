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
    found, shown = (re.split(r"(\d\.\d+)", text) for text in (printed.getvalue(), expected))
    complaint = f"The example now prints:\n{printed.getvalue()}"
    assert found[::2] == shown[::2], complaint
    # Releases of scikit-learn break ties between splits differently, which moves a row or two.
    for one, other in zip(found[1::2], shown[1::2], strict=True):
        assert abs(float(one) - float(other)) < 0.025, complaint


if __name__ == "__main__":
    check_example()
