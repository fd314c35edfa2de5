"""Puts the report together."""

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from leastwise.errors import counted
from leastwise.model.model import Model
from leastwise.report import advice, wording
from leastwise.report.additive import calendar_of, pairs_of, with_own_effects
from leastwise.report.charts import Chart, legend
from leastwise.report.effects import effects_of, redundant_features
from leastwise.report.groups import group_table
from leastwise.report.plotting import Plotter
from leastwise.report.points import Points
from leastwise.report.policy import REPORT_POLICY, STYLESHEET, TEMPLATES
from leastwise.report.residuals import residual_charts
from leastwise.report.search import leaderboard, search_charts
from leastwise.report.terms import terms_of
from leastwise.report.timeline import timeline_of
from leastwise.report.verdict import drivers_of, verdict_on

__all__ = ["REPORT_POLICY", "render_report"]

_environment = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters |= {
    "counted": counted,
    "finding_message": advice.message_of,
    "finding_title": advice.title_of,
    "legend": legend,
    "number": wording.number,
    "p_value": wording.p_value,
    "setting": wording.setting,
    "share": wording.share,
    "short": wording.short,
    "with_code": advice.with_code,
}
_environment.tests["chart"] = lambda figure: isinstance(figure, Chart)


# What overflows or is undefined is left out of a chart, and is a dash in a table.
@np.errstate(all="ignore")
def render_report(model: Model, with_points: bool) -> str:
    """Without `with_points`, nothing in the report comes from the stored sample of rows."""
    model = with_own_effects(model)
    sample = model.sample if with_points else None
    points = Points(model, sample) if sample and sample.rows else None
    return _environment.get_template("report.html").render(
        model=model,
        layout=model.predictor.blueprint.layout,
        algorithm=wording.algorithm_title(model.algorithm),
        response=wording.predicted_sum(model),
        with_points=with_points,
        sample=sample,
        verdict=verdict_on(model, points),
        drivers=drivers_of(model),
        timeline=timeline_of(model, points),
        terms=terms_of(model),
        effects=effects_of(model, points),
        redundant=redundant_features(model, points),
        groups=group_table(model),
        calendar=calendar_of(model),
        pairs=pairs_of(model),
        residuals=residual_charts(points) if points else [],
        search=search_charts(model),
        leaderboard=leaderboard(model),
        svg=Plotter().svg,
        policy=REPORT_POLICY,
        stylesheet=Markup(STYLESHEET),
    )
