"""The Jinja templates of peer files. Jinja's sandbox limits neither time nor memory, so a child does that."""

import multiprocessing
import resource
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from jinja2 import StrictUndefined, meta
from jinja2.sandbox import SandboxedEnvironment

T = TypeVar("T")

MOST_BYTES = 100_000
"""Each text reaches the node as one argument, of which Linux takes 128 KiB."""
_MOST_MEMORY_BYTES = 200 * 10**6
_MOST_CPU_SECONDS = 2
_JINJA = SandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)


class Texts(NamedTuple):
    """The templates of a file, or what they give."""

    arguments: tuple[str, ...]
    environment: tuple[str, ...]
    config: str
    expect: str

    @property
    def every(self) -> tuple[str, ...]:
        """In one row."""
        return *self.arguments, *self.environment, self.config, self.expect


def variables(texts: Texts) -> set[str]:
    """Those that the templates use. A ValueError says what is wrong with them."""

    def find() -> set[str]:
        names = {name for text in texts.every for name in meta.find_undeclared_variables(_JINJA.parse(text))}
        for text in texts.every:  # So that a limit shows before anything is built.
            try:
                _render(text, dict.fromkeys(names, 1))
            except MemoryError:
                raise
            except Exception:  # These are not the real values.
                continue
        return names

    return _bounded(find)


def fill(texts: Texts, values: Mapping[str, object]) -> Texts:
    """What the templates give. A ValueError says why they give nothing."""

    def each(*some: str) -> tuple[str, ...]:
        return tuple(_render(text, values) for text in some)

    return _bounded(
        lambda: Texts(each(*texts.arguments), each(*texts.environment), *each(texts.config, texts.expect))
    )


def _render(template: str, values: Mapping[str, object]) -> str:
    if len((text := _JINJA.from_string(template).render(values)).encode()) > MOST_BYTES:
        raise MemoryError
    return text


def _bounded(work: Callable[[], T]) -> T:
    context = multiprocessing.get_context("fork")
    answers, child_end = context.Pipe(duplex=False)

    def answer() -> None:
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limits = {resource.RLIMIT_AS: used + _MOST_MEMORY_BYTES, resource.RLIMIT_CPU: _MOST_CPU_SECONDS}
        for kind, most in limits.items():
            with suppress(ValueError):  # The user's own limit is lower.
                resource.setrlimit(kind, (most, most))
        try:
            child_end.send((work(), None))
        except MemoryError:
            return
        except Exception as error:  # A template can raise any.
            child_end.send((None, str(error).removesuffix(".")))

    (child := context.Process(target=answer)).start()
    child_end.close()
    result: T
    try:
        result, problem = answers.recv()
    except EOFError:
        problem = (
            f"it is past the limit of {MOST_BYTES // 1000} kB of text and {_MOST_CPU_SECONDS} s of computing"
        )
    finally:
        answers.close()
        child.join()
    if problem is not None:
        raise ValueError(problem)
    return result
