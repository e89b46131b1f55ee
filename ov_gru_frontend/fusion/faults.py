"""Keeps a fault in the plugin from failing a conversion that stock OpenVINO would finish, without hiding it."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import openvino as ov

from ..errors import Error, Refusal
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
        """For any work that rewires the model. After a fault or an Error it is wired, and named, as before."""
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
            self._note(work, error)

    def _note(self, work: str, error: Exception) -> Fault:
        if os.environ.get(RAISE_FAULTS):
            raise error
        summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
        self.faults.append(Fault(work, summary, "".join(traceback.format_exception(error))))
        return self.faults[-1]
