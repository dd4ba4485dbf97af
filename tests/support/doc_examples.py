"""The shell examples of a page under docs/."""

import re

from .shared_data import CHECKOUT


def page(name: str) -> str:
    return (CHECKOUT / "docs" / name).read_text()


def shell_examples(name: str) -> list[str]:
    return re.findall(r"```sh\n(.*?)```", page(name), re.DOTALL)


def shell_example(name: str, starting: str) -> str:
    (example,) = (example for example in shell_examples(name) if example.startswith(starting))
    return example
