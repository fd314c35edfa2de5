"""What worker processes do. Each task returns bytes that the server need only store or send."""

import time
from contextlib import suppress

from starlette.responses import Response

from leastwise.algorithms.registry import APPROACHES, FitOptions
from leastwise.api.bodies.upload import Decoder, Upload
from leastwise.api.predictions import Answer, Call
from leastwise.api.refusals import Forbidden
from leastwise.api.replies import InspectedColumn, NewModel, present_fields
from leastwise.data.options import Options
from leastwise.errors import Invalid, LeastwiseError, quote
from leastwise.export import ExportFormat, export
from leastwise.fitting.fit import fit
from leastwise.model.coefficients import describes_its_predictor
from leastwise.model.evaluate import evaluate
from leastwise.model.model import Model, new_identity, to_json
from leastwise.model.options import EvaluateOptions, PredictOptions
from leastwise.model.predict import predict
from leastwise.tables.array_tables import table_from_arrays
from leastwise.tables.limits import Limits, as_bytes
from leastwise.tables.table import Table
from leastwise.workers.child import Context

_EXAMPLES = 3


def _decoder(context: Context) -> Decoder:
    limits = Limits(context.settings.max_cells, context.settings.max_body_bytes)
    return context.cleanup.enter_context(Decoder(context.store.disk, limits))


def fit_upload(context: Context, upload: Upload) -> NewModel:
    start = time.perf_counter()
    submission = _decoder(context).open(upload, FitOptions)
    options, table = submission.options, submission.table(submission.options.target)
    del submission  # parsed JSON can be several times the size of its table
    return _new_model(fit(table, options, context.for_run(table)), start)


def answer_call(context: Context, call: Call) -> Answer:
    opened = call.open(_decoder(context))
    model = context.store.load(opened.options.model_id)
    return opened.answer(model, opened.table(model))


def evaluate_upload(context: Context, upload: Upload, with_source: bool) -> bytes:
    submission = _decoder(context).open(upload, EvaluateOptions)
    if submission.options.source is not None and not with_source:
        raise Forbidden("Scores would reveal what a `source` holds, so that needs the API key.")
    options, model = submission.options, context.store.load(submission.options.model_id)
    table = submission.table(options.target or model.target)
    result = evaluate(model, table, options, context.for_run(table))
    fields = present_fields(
        model_id=model.id,
        metrics=result.metrics,
        residuals=result.residuals,
        warnings=result.warnings,
    )
    return to_json(fields)


def inspect_upload(context: Context, upload: Upload) -> bytes:
    table = _decoder(context).open(upload, Options).required_table()
    columns = [_inspect_column(table, name) for name in table.names]
    fields = {"n_rows": table.n_rows, "columns": columns, "sheets": table.sheets}
    return to_json(fields | {"warnings": table.notices})


def import_upload(context: Context, upload: Upload) -> NewModel:
    start, content = time.perf_counter(), _decoder(context).content(upload)
    model = Model.from_json(as_bytes(content)).model_copy(update=new_identity() | {"sample": None})
    if model.algorithm not in APPROACHES:
        raise Invalid(f"The model is damaged: there is no algorithm {quote(model.algorithm)}.")
    _prove_it_predicts(model)
    if not describes_its_predictor(model):
        raise Invalid(
            "The model's `coefficients` or `intercept` differ from its `predictor`, which is what "
            "predicts. They can't be edited: export it again."
        )
    return _new_model(model, start)


def export_model(
    context: Context, reference: str, format: ExportFormat, with_rows: bool
) -> Response:
    model = context.store.load(reference)
    if model.predictor.function.holds_training_rows and not with_rows:
        raise Forbidden("This model's export holds training rows, so it needs the API key.")
    file = export(model, format)
    name = f"{model.id}.{file.extension.lstrip('.')}"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(file.content, 200, headers, file.media_type)


def report_model(context: Context, reference: str, with_points: bool) -> Response:
    from leastwise.report.html import REPORT_POLICY, render_report

    page = render_report(context.store.load(reference), with_points)
    return Response(page, 200, {"content-security-policy": REPORT_POLICY}, "text/html")


def _new_model(model: Model, start: float) -> NewModel:
    content, description = model.to_json(), to_json(model.description())
    return NewModel(model.id, model.algorithm, content, description, time.perf_counter() - start)


def _inspect_column(table: Table, name: str) -> InspectedColumn:
    kind = unusable = error = None
    try:
        unusable = table.unusable(name)
        kind = table.infer(name).type
    except Invalid as fault:
        error = str(fault)
    cells = (cell[:60] for cell in table.first_cells(name))
    return InspectedColumn(
        name=name,
        type=kind,
        unusable=unusable.reason if unusable else None,
        error=error,
        examples=list(dict.fromkeys(filter(None, cells)))[:_EXAMPLES],
    )


def _prove_it_predicts(model: Model) -> None:
    """On a row of gaps, which stands for the training means, and a row of each last level."""
    rows = {f.name: [None, f.levels[-1] if f.levels else None] for f in model.features}
    options = PredictOptions(model_id=model.id, unseen="average")
    try:
        table = table_from_arrays(rows)
        predict(model, table, options)
        for extra in ({"interval": 0.5}, {"explain": True}):
            with suppress(LeastwiseError):  # not every model offers these
                predict(model, table, options.model_copy(update=extra))
    except Exception:
        raise Invalid("The model is damaged: it can't predict. Export it again.") from None
