"""An inference request, from its body to its reply."""

from functools import partial
from typing import NamedTuple

from leastwise.api.bodies.options import read_options
from leastwise.api.bodies.upload import Decoder, Upload
from leastwise.api.predictions import Answer, OpenCall, RowTally
from leastwise.api.replies import present_fields
from leastwise.api.v2.tensors import Message, read_message, table_of, write_message
from leastwise.model.model import Model
from leastwise.model.options import PredictOptions
from leastwise.model.predict import predict
from leastwise.tables.limits import as_bytes
from leastwise.tables.table import Table

# Other parameters are ignored, because clients add their own.
_OPTIONS = ("unseen", "interval", "interval_type")


class InferenceCall(NamedTuple):
    upload: Upload
    json_length: str | None
    name: str
    reference: str
    request_id: str

    def open(self, decoder: Decoder) -> OpenCall:
        content, max_cells = decoder.content(self.upload), decoder.limits.max_cells
        message = read_message(as_bytes(content), self.json_length, max_cells)
        sent = message.request.parameters or {}
        given = {name: sent[name] for name in _OPTIONS if name in sent}
        options = read_options(PredictOptions, (), given | {"model_id": self.reference})

        def table(model: Model) -> Table:
            return table_of(message, model.predictor.blueprint.layout.order, max_cells)

        return OpenCall(options, table, partial(self._answer, message, options))

    def _answer(
        self, message: Message, options: PredictOptions, model: Model, table: Table
    ) -> Answer:
        result, warnings = predict(model, table, options), dict[str, str]()
        for note in result.warnings:  # a parameter can't be a list
            warnings[note.code] = f"{warnings.get(note.code, '')} {note.message}".lstrip()
        fields = present_fields(
            model_name=self.name,
            model_version=model.id,
            id=self.request_id if message.request.id is None else message.request.id,
            parameters=warnings or None,
        )
        outputs = present_fields(
            predictions=result.predictions, lower=result.lower, upper=result.upper
        )
        reply = write_message(message.request, fields, outputs)
        return Answer(reply, RowTally.of(model, options, result))
