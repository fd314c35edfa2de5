"""What worker processes do. Each task returns bytes that the server need only store or send."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from starlette.responses import Response

from leastwise.algorithms.registry import APPROACHES, FitOptions
from leastwise.api.batches import Batch
from leastwise.api.bodies.options import read_options
from leastwise.api.bodies.upload import Decoder, Upload, sha256_of
from leastwise.api.file_replies import spooled_if_large
from leastwise.api.inspection import inspection_of
from leastwise.api.predictions import Answer, Call, RowTally, file_headers
from leastwise.api.refusals import Forbidden
from leastwise.api.replies import NewModel, created_reply, json_reply, present_fields
from leastwise.errors import Invalid, LeastwiseError, quote
from leastwise.export import ExportFormat, export
from leastwise.export.sql import Dialect
from leastwise.fitting.fit import fit
from leastwise.fitting.refit import feature_changes, options_like
from leastwise.model.coefficients import describes_its_predictor
from leastwise.model.evaluate import evaluate
from leastwise.model.model import Model, new_identity
from leastwise.model.options import EvaluateOptions, InspectOptions, PredictOptions
from leastwise.model.origin import Origin
from leastwise.model.predict import predict
from leastwise.store.disk import writing
from leastwise.tables.array_tables import table_from_arrays
from leastwise.tables.limits import Limits, as_bytes
from leastwise.tables.write import WriteFormat, write_parts
from leastwise.workers.child import Context


def _decoder(context: Context) -> Decoder:
    limits = Limits(context.settings.max_cells, context.settings.max_body_bytes)
    return context.cleanup.enter_context(Decoder(context.store.disk, limits))


def fit_upload(context: Context, upload: Upload) -> NewModel:
    start = time.perf_counter()
    submission, earlier = _decoder(context).open(upload, FitOptions), None
    if submission.options.like is not None:
        earlier = context.store.load(submission.options.like)
        given = options_like(earlier, submission.options, submission.has_table, submission.format())
        submission.options = read_options(FitOptions, (), given)
    options, table = submission.options, submission.table(submission.options.target)
    content, format = submission.content, submission.format()
    del submission  # parsed JSON can be several times the size of its table
    with ThreadPoolExecutor(1) as thread:  # a fit leaves a core idle between its passes
        digest = thread.submit(sha256_of, content)
        model = fit(table, options, context.for_run(table))
    origin = Origin(sha256=digest.result(), format=format)
    changes = feature_changes(earlier, model) if earlier else []
    model = model.model_copy(
        update={"data": model.data or origin, "warnings": changes + model.warnings}
    )
    stored, description = model.to_json_and_description()
    return NewModel(model.id, model.algorithm, stored, description, time.perf_counter() - start)


def fingerprint_upload(context: Context, upload: Upload) -> str:
    return _decoder(context).fingerprint(upload)


def answer_call(context: Context, call: Call) -> Answer:
    asked = call.open(_decoder(context))
    model = context.store.load(asked.options.model_id)
    answer = asked.answer(model, asked.table(model))
    return answer._replace(reply=spooled_if_large(answer.reply, context.store.disk))


def predict_source(
    context: Context, upload: Upload, format: WriteFormat, path: Path
) -> tuple[dict[str, str], RowTally]:
    """Write the reply's body to `path`. Returns its headers and its rows' counts."""
    submission = _decoder(context).open(upload, PredictOptions)
    options, model = submission.options, context.store.load(submission.options.model_id)
    batch = Batch(model, options)
    parts = batch.parts(submission.table(), context.for_run(None))
    with (
        closing(parts),
        context.store.disk.scratch("parts") as spare,
        writing(),
        path.open("wb") as file,
    ):
        write_parts(parts, format, file, spare.file)
    return file_headers(model, batch.warning_codes), batch.rows


def evaluate_upload(context: Context, upload: Upload, with_source: bool) -> Response:
    submission = _decoder(context).open(upload, EvaluateOptions)
    if submission.options.source is not None and not with_source:
        raise Forbidden("Scores would reveal what a `source` holds, so that needs the API key.")
    options, model = submission.options, context.store.load(submission.options.model_id)
    table = submission.table(options.target or model.target)
    rival = None if options.against is None else context.store.load(options.against)
    result = evaluate(model, table, options, context.for_run(table), rival)
    return spooled_if_large(json_reply(present_fields(**dict(result))), context.store.disk)


def inspect_upload(context: Context, upload: Upload, with_drift: bool) -> bytes:
    submission = _decoder(context).open(upload, InspectOptions)
    reference = submission.options.model_id
    if reference is not None and not with_drift:
        raise Forbidden("Drift would reveal how the training rows spread, so it needs the API key.")
    model = None if reference is None else context.store.load(reference)
    return inspection_of(submission.required_table(), model)


def import_upload(context: Context, upload: Upload) -> Response:
    content = as_bytes(_decoder(context).content(upload))
    model = Model.from_json(content, defaults=new_identity()).model_copy(update={"sample": None})
    if model.algorithm not in APPROACHES:
        raise Invalid(f"The model is damaged: there is no algorithm {quote(model.algorithm)}.")
    _prove_it_predicts(model)
    if not describes_its_predictor(model):
        raise Invalid(
            "The model's `coefficients` or `intercept` differ from its `predictor`, which is what "
            "predicts. They can't be edited: export it again."
        )
    return created_reply(model.id, context.store.import_model(model).description())


def export_model(
    context: Context, reference: str, format: ExportFormat, dialect: Dialect | None, with_rows: bool
) -> Response:
    model = context.store.load(reference)
    if model.predictor.function.holds_training_rows and not with_rows:
        raise Forbidden("This model's export holds training rows, so it needs the API key.")
    file = export(model if with_rows else model.for_readers(), format, dialect)
    name = f"{model.id}.{file.extension.lstrip('.')}"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(file.content, 200, headers, file.media_type)


def report_model(context: Context, reference: str, with_points: bool) -> Response:
    from leastwise.report.html import REPORT_POLICY, render_report

    model = context.store.load(reference)
    page = render_report(model if with_points else model.for_readers(), with_points)
    return Response(page, 200, {"content-security-policy": REPORT_POLICY}, "text/html")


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
