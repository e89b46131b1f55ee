"""What a bug in the plugin leads to. Fusion is only undone, as the model is right without it. A safeguard must work."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import openvino as ov

from ..errors import Error, InternalError, Refusal
from ..graph.bodies import all_nodes
from ..report import Fault

RAISE_FAULTS = "OV_GRU_RAISE_FAULTS"  # an environment variable, which the tests set


class FaultLog:
    def __init__(self) -> None:
        self.faults: list[Fault] = []

    @contextmanager
    def refusing(self, name: str) -> Iterator[None]:
        """For work on one recurrence that leaves the model valid at every point. A fault also becomes its Refusal."""
        try:
            yield
        except (Error, Refusal, MemoryError):
            raise
        except Exception as error:
            raise Refusal(f"internal error ({self._note(f'fusing {name!r}', error).error})") from error

    @contextmanager
    def undoing(self, model: ov.Model, work: str) -> Iterator[None]:
        """For any work that rewires the model, and that it can do without."""
        with _restoring(model, lambda error: self._note(work, error)):
            yield

    def _note(self, work: str, error: Exception) -> Fault:
        self.faults.append(_fault(work, error))
        return self.faults[-1]


@contextmanager
def insisting(model: ov.Model, work: str) -> Iterator[None]:
    """For work that the results depend on."""

    def fail(error: Exception) -> None:
        raise InternalError(str(_fault(work, error))) from error

    with _restoring(model, fail):
        yield


@contextmanager
def _restoring(model: ov.Model, on_fault: Callable[[Exception], object]) -> Iterator[None]:
    """After an exception the model is wired, and named, as before."""
    nodes = list(all_nodes(model))
    edges = [(port, port.get_source_output()) for node in nodes for port in node.inputs()]
    names = [(output, output.get_names()) for node in nodes for output in node.outputs()]
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        for port, source in edges:
            port.replace_source_output(source)
        for output, own in names:
            if output.get_names() != own:
                output.get_tensor().set_names(own)
        model.validate_nodes_and_infer_types()
        if isinstance(error, Error):
            raise
        on_fault(error)


def _fault(work: str, error: Exception) -> Fault:
    if os.environ.get(RAISE_FAULTS):
        raise error
    summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return Fault(work, summary, "".join(traceback.format_exception(error)))
