"""The `Source` of a Keras model, which can be traced with a name for each of its layers."""

from ..source import Translation, Untranslatable
from ..tensorflow.boundary import resolve
from ..tensorflow.graph_source import GraphSource
from ..tensorflow.text import TABLE


class LayeredSource(GraphSource):
    """Its `trace` takes `every_layer`. The graph's `layers` are then all that were called, in that order."""

    def translate(self, *, plugin: bool = True) -> Translation:
        """Behind a table OpenVINO knows no shapes, and would complain of those."""
        outline, boundary = self.staged.outline, resolve(self.staged, self.selection)
        needed = outline.upstream((port.tensor for port in boundary.outputs), boundary.fed)
        if tables := [node for node in outline.with_op(TABLE) if node.name in needed]:
            scope = outline.consumers[tables[0].name][0].name.rpartition("/")[0]
            raise Untranslatable(f"{scope!r} looks values up in a table, which does not convert.", frozenset({TABLE}))
        return super().translate(plugin=plugin)
