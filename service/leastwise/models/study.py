"""The passes over the rows that come before solving. Every candidate in a fit shares them."""

from functools import partial

import numpy as np

from leastwise.arrays import Progress
from leastwise.features.basis import Scaling
from leastwise.features.layout import Layout
from leastwise.features.rows import Rows, Schema
from leastwise.features.survey import Survey
from leastwise.models.dataset import Dataset, InMemory
from leastwise.models.levels import Levels
from leastwise.models.limits import check_terms, peak_bytes
from leastwise.models.options import FitOptions
from leastwise.models.splits import Parts, Split
from leastwise.models.summaries import Recipe, Summarised, summarise_folds
from leastwise.models.supervision import Supervision
from leastwise.models.training import Fold, Training
from leastwise.solvers.summary import block_rows


class Study:
    """Draws the folds and learns the levels and moments. Summaries follow when they are needed."""

    def __init__(
        self,
        dataset: Dataset,
        schema: Schema,
        split: Split,
        options: FitOptions,
        supervision: Supervision,
    ) -> None:
        self.schema, self.split, self.supervision = schema, split, supervision
        dataset = dataset.prepared(split.assign)
        levels = dataset.census.levels[: len(schema.categories)]
        look = partial(Survey.of, split.n_parts, list(map(len, levels)))
        self.survey = dataset.total(look, block_rows(len(schema.features)), supervision.progress)
        self.levels = Levels.choose(schema, levels, self.survey.level_counts, options)
        self.dataset = dataset.prepared(self.levels.recode)
        self._summaries: dict[tuple[int, bool, Recipe], list[Summarised]] = {}

    def layout(self, options: FitOptions) -> Layout:
        schema, degree = self.schema, options.degree if isinstance(options.degree, int) else 1
        numeric = {column.name for column in schema.numbers}
        return Layout(
            target=schema.target,
            numbers=schema.numbers,
            categories=self.levels.categories,
            order=[column.name for column in schema.features],
            logged=schema.logged,
            degree=degree,
            interactions=[p for p in schema.interactions if degree == 1 or not numeric >= set(p)],
            grouped=self.levels.has_groups and options.can_group,
        )

    def prepare(self, options: FitOptions, progress: Progress) -> tuple[Training, list[Fold]]:
        """All the training rows, and each fold's, as the solver for `options` will see them."""
        layout = self.layout(options)
        in_memory = isinstance(self.dataset, InMemory)
        check_terms(layout, options, self.supervision.max_terms)
        if options.needs_rows and not in_memory:
            rows = self.dataset.loaded(f"algorithm={options.algorithm}, as asked for,")
            self.dataset = InMemory(self.dataset.census, rows)
        self.supervision.reserve_memory(peak_bytes(layout, options, self.split, in_memory))
        # A shift of the columns changes a penalty or a rotation only if terms are products.
        shift_matters = options.kernel == "poly" or (
            layout.has_products and (options.is_penalised or options.pca is not None)
        )
        centred = options.fit_intercept and (options.standardize or not shift_matters)
        # Multiplying out a centred product would change the signs of its columns' coefficients.
        centred &= not (options.positive and any(len(term.numbers) > 1 for term in layout.terms))
        scaling = Scaling(
            penalised=options.is_penalised,
            intercept=options.fit_intercept,
            standardize=options.standardize,
            centred=centred or (options.fit_intercept and options.pca is not None),
            pca=options.pca,
            levels_centred=options.kernel != "poly",
        )
        # Folds can share a design if their own would differ only by a shift and a scale.
        centres_matter = centred and layout.has_products and shift_matters
        shared = not (self.survey.gaps.any() or centres_matter)
        recipe = Recipe(centred, shared, factored=self.survey.count <= layout.width)
        training, folds = self._arrange(layout, scaling, recipe, progress)
        if not options.is_penalised and training.needs_qr:
            return self._arrange(layout, scaling, recipe._replace(factored=True), progress)
        return training, folds

    def _arrange(
        self, layout: Layout, scaling: Scaling, recipe: Recipe, progress: Progress
    ) -> tuple[Training, list[Fold]]:
        key = (layout.degree, layout.grouped, recipe)
        if key not in self._summaries:  # only the latest is kept, which is what `auto` uses again
            learned = (self.dataset, self.survey, self.split)
            self._summaries = {key: summarise_folds(*learned, layout, recipe, progress)}
        whole, *by_fold = self._summaries[key]

        def training(own: Summarised, parts: Parts) -> Training:
            return Training(own.blueprint, own.fitted, scaling, partial(self.rows, parts))

        folds = [
            Fold(training(own, parts), held, own.scored, partial(self.rows, (held,)))
            for own, (parts, held) in zip(by_fold, self.split.folds, strict=True)
        ]
        return training(whole, self.split.parts), folds

    def rows(self, parts: Parts, most: int | None) -> Rows:
        """The rows in `parts`, or a random `most` of them."""
        rows = self.dataset.loaded("This fit")
        chosen = np.isin(rows.part, parts)
        if most is not None and most < np.count_nonzero(chosen):
            tickets = self.split.tickets(rows)
            chosen &= tickets < np.partition(tickets[chosen], most)[most]
        return rows.where(chosen)
