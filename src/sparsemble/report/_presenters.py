"""The words and the figures with which reports and the terminal present each kind of outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from sparsemble._losses import safe_exp
from sparsemble._outcomes import Outcome, Predicted, Response
from sparsemble._outcomes.classes import Binomial, Classes, LinearProbability, Multinomial
from sparsemble._outcomes.competing import CompetingRisks
from sparsemble._outcomes.matched import ConditionalLogistic
from sparsemble._outcomes.numbers import Gamma, Gaussian, LogNormal, Poisson
from sparsemble._outcomes.ordinal import OrderedClasses, Ordinal
from sparsemble._outcomes.several import SeveralNumbers
from sparsemble._outcomes.survival import Cox, at_horizon
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble._typing import Floats
from sparsemble.report import _charts as charts
from sparsemble.report._charts import Chart
from sparsemble.report._hazard_checks import AssumptionChecks, hazard_checks
from sparsemble.report._page import Table

Kind = TypeVar("Kind", bound=Outcome)
_PRESENTERS: dict[type, type["Presenter[Any]"]] = {}
_MOST_CURVES = 6


def present(outcome: Outcome) -> "Presenter[Any]":
    """Return the presenter of an outcome's own class, or else of its nearest base."""
    known = (_PRESENTERS[kind] for kind in type(outcome).__mro__ if kind in _PRESENTERS)
    return next(known, Presenter)(outcome)


@dataclass(frozen=True)
class Presenter(Generic[Kind]):
    """A subclass says which outcome it is `of`. The defaults suit a number that is its own score."""

    outcome: Kind
    model: ClassVar[str] = "linear model"
    # The scale on which models are averaged, if not the response's own.
    scale: ClassVar[str] = ""
    # What the methods paragraph needs to say of the fit, of the measures, and of selection.
    fitting: ClassVar[str] = ""
    judging: ClassVar[str] = ""
    selecting: ClassVar[str] = ""
    assumptions: ClassVar[tuple[str, ...]] = ()
    # The heading and the caption of a table of the measures that have a `part`.
    parts: ClassVar[tuple[str, str]] = ("Class", "Each class against the rest.")

    def __init_subclass__(cls, of: type[Outcome] | None = None) -> None:
        super().__init_subclass__()
        if of is not None:
            _PRESENTERS[of] = cls

    def reading(self, response: Response, target: str) -> str:
        """Return what a user should be told of how the response was read, if anything."""
        return ""

    def subject(self, target: str) -> str:
        """Return what the models predict."""
        return target

    def score_names(self, target: str) -> list[str]:
        """Return the left side of each of a model's K equations."""
        return [target]

    def parameters(self, target: str) -> str:
        """Return whatever else it takes to turn those scores into predictions."""
        return ""

    def effect_unit(self, target: str) -> str:
        """Return what a standardised effect changes."""
        return self.score_names(target)[0]

    def observed(self, response: Response) -> list[str]:
        """Return each row's outcome as text."""
        return [figure(value, 4) for value in response.values]

    def predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        """Return a heading, and each row's prediction as text."""
        return "prediction", [figure(value, 4) for value in self.outcome.predict(scores)]

    def margin(self, half_width: float) -> str:
        """Return how far an interval of scores reaches from a prediction."""
        return f"± {figure(half_width)}"

    def highlights(self, values: Mapping[str, float]) -> list[tuple[str, str]]:
        """Return, from the measures' values, those for a summary: a phrase, and the figure before it."""
        known = {name: value for name, value in values.items() if not np.isnan(value)}
        if "concordance" in known:
            return [("concordance; chance is 0.5", f"{known['concordance']:.2f}")]
        shown = [("R²", f"{known['r2']:.2f}")] if "r2" in known else []
        if "rpd" in known:
            shown += [(title, figure(known[title.lower()])) for title in ("RMSEP", "bias", "SEP", "RPD")]
        if "accuracy" in known:
            phrase = f"of labels right; the commonest label is {known['commonest_share']:.0%}"
            shown.append((phrase, f"{known['accuracy']:.0%}"))
            if (area := known.get("auc")) is not None:
                shown.append(("AUC; chance is 0.5", f"{area:.{3 if area > 0.99 else 2}f}"))
        return shown

    def figures(self, held_out: Predicted, target: str) -> list[Chart | Table]:
        """Return plots and tables of the held-out predictions."""
        return [charts.predictions_chart(held_out)]

    def checks(self, response: Response, scores: Floats, terms: Mapping[str, Floats]) -> AssumptionChecks:
        """Return tests of the outcome's own assumptions, for the scores and some of their terms."""
        return AssumptionChecks()


class _Gaussian(Presenter[Gaussian], of=Gaussian):
    def effect_unit(self, target: str) -> str:
        return f"{target}, in standard deviations,"


class _SeveralNumbers(Presenter[SeveralNumbers], of=SeveralNumbers):
    fitting = "The outcomes shared their variables, and each counted in units of its standard deviation."
    parts = "Outcome", "Each outcome, in the rows that have it."

    def reading(self, response: Response, target: str) -> str:
        sizes = zip(self.outcome.names, np.sum(~np.isnan(response.values), axis=0).tolist(), strict=True)
        outcomes = [f"{name!r} ({count(n, 'row')})" for name, n in sizes]
        return (
            f"The outcomes are {enumerate_names(outcomes, 10)}. "
            "They share their variables, and each has its own coefficients."
        )

    def score_names(self, target: str) -> list[str]:
        return self.outcome.names

    def effect_unit(self, target: str) -> str:
        return "an outcome, in its standard deviations,"

    def observed(self, response: Response) -> list[str]:
        return ["; ".join(figure(value) or "-" for value in row[:_MOST_CURVES]) for row in response.values]

    def predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return "predictions", ["; ".join(map(figure, row[:_MOST_CURVES])) for row in scores.T]

    def figures(self, held_out: Predicted, target: str) -> list[Chart | Table]:
        parts = list(self.outcome.parts(held_out).items())[:_MOST_CURVES]
        return [
            replace(charts.predictions_chart(one), title=f"Held-out {name}", y_label=name)
            for name, one in parts
        ]


class _Poisson(Presenter[Poisson], of=Poisson):
    model, scale = "Poisson model", "log"

    def reading(self, response: Response, target: str) -> str:
        per_unit = "" if response.offset is None else " for each unit of exposure"
        return (
            f"{target!r} is read as {self.outcome.description}, and each model is a {self.model} of its "
            f"mean{per_unit}. Coefficients are logarithms of {self.outcome.ratio_name}s."
        )

    def score_names(self, target: str) -> list[str]:
        return [f"log mean({target})"]


class _Gamma(_Poisson, of=Gamma):
    model = "gamma model"


class _LogNormal(Presenter[LogNormal], of=LogNormal):
    scale = "log"
    fitting = "The response was logged, and predictions were returned to its own units as medians."

    def reading(self, response: Response, target: str) -> str:
        return (
            f"The models fit the logarithm of {target!r}. Predictions and intervals are in its own units, "
            "and a prediction is a median, which lies below the mean."
        )

    def score_names(self, target: str) -> list[str]:
        return [f"log({target})"]

    def effect_unit(self, target: str) -> str:
        return f"log({target}), in standard deviations,"

    def margin(self, half_width: float) -> str:
        return f"\N{MULTIPLICATION SIGN} or \N{DIVISION SIGN} {figure(float(np.exp(half_width)))}"


class _Classes(Presenter[Classes]):
    scale = "logit"

    def observed(self, response: Response) -> list[str]:
        return [str(label) for label in self.outcome.classes[self.outcome.as_target(response)]]

    def predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        columns = self.outcome.prediction_columns(scores)
        pairs = zip(columns["prediction"], columns["probability"], strict=True)
        return "label", [f"{label} ({percent(probability)})" for label, probability in pairs]

    def _sizes(self, response: Response) -> str:
        pairs = zip(self.outcome.classes, self.outcome.sizes(response), strict=True)
        return enumerate_names([f"{str(label)!r} ({count(size, 'row')})" for label, size in pairs], 10)


class _Binomial(_Classes, of=Binomial):
    model = "logistic model"

    def reading(self, response: Response, target: str) -> str:
        return (
            f"{target!r} has two values, {self._sizes(response)}, so the models are logistic. Coefficients "
            f"are log odds of {str(self.outcome.classes[1])!r}."
        )

    def subject(self, target: str) -> str:
        return f"whether {target} is {self.outcome.classes[1]} or {self.outcome.classes[0]}"

    def score_names(self, target: str) -> list[str]:
        return [f"log odds({self._event(target)})"]

    def effect_unit(self, target: str) -> str:
        return f"the log odds of {self._event(target)}"

    def predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return f"probability of {self._event(target)}", [figure(p, 4) for p in self.outcome.predict(scores)]

    def figures(self, held_out: Predicted, target: str) -> list[Chart | Table]:
        drawn = charts.roc_chart, charts.calibration_chart, charts.decision_chart
        return [chart(held_out, self._event(target)) for chart in drawn]

    def _event(self, target: str) -> str:
        return f"{target} = {self.outcome.classes[1]}"


class _LinearProbability(_Binomial, of=LinearProbability):
    model, scale = "linear model", ""

    def score_names(self, target: str) -> list[str]:
        return [self.effect_unit(target)]

    def effect_unit(self, target: str) -> str:
        return f"the chance of {self.outcome.classes[1]}"


class _Multinomial(_Classes, of=Multinomial):
    outcome: Multinomial
    model = "multinomial model"
    judging = (
        "Each class was judged against the rest. The overall AUC is the mean over the classes, and the "
        "overall Brier score their sum."
    )

    def reading(self, response: Response, target: str) -> str:
        return (
            f"{target!r} has {len(self.outcome.classes)} classes, {self._sizes(response)}, so the models "
            "are multinomial. A variable has a coefficient for each class, and they sum to 0."
        )

    def subject(self, target: str) -> str:
        return f"which of {len(self.outcome.classes)} values {target} takes"

    def score_names(self, target: str) -> list[str]:
        return [f"score({target} = {label})" for label in self.outcome.classes]

    def effect_unit(self, target: str) -> str:
        return "a class's score, which is its log probability less the mean of all the classes',"

    def figures(self, held_out: Predicted, target: str) -> list[Chart | Table]:
        events = self.outcome.events(held_out) if len(self.outcome.classes) <= _MOST_CURVES else {}
        curves = {label: charts.decision_chart(one, f"{target} = {label}") for label, one in events.items()}
        return [
            charts.confusion_table(held_out, target),
            charts.calibration_chart(charts.of_likeliest_label(held_out), "the most probable label is right"),
            *(replace(chart, title=f"Decision curve for {label}") for label, chart in curves.items()),
        ]


class _Ordinal(_Classes, of=Ordinal):
    outcome: Ordinal
    model = "proportional odds model"
    assumptions = ("An odds ratio is the same wherever the classes are divided.",)
    fitting = "The cut points were fitted to the averaged score by maximum likelihood."

    def reading(self, response: Response, target: str) -> str:
        return (
            f"{target!r} has {len(self.outcome.classes)} ordered classes, from low to high "
            f"{self._sizes(response)}, so the models are of proportional odds. Coefficients are log odds of "
            "a higher class, and are taken to be the same wherever the classes are divided."
        )

    def subject(self, target: str) -> str:
        return f"how high {target} is"

    def score_names(self, target: str) -> list[str]:
        return ["score"]

    def parameters(self, target: str) -> str:
        pairs = zip(self.outcome.classes[1:], self.outcome.cut_points, strict=True)
        cut_points = ", ".join(f"{point:.6g} for {label}" for label, point in pairs)
        return (
            f"The log odds that {target} is in a class or a higher one are the score less that class's cut "
            f"point: {cut_points}."
        )

    def effect_unit(self, target: str) -> str:
        return f"the log odds of a higher {target}"


class _OrderedClasses(_Multinomial, of=OrderedClasses):
    judging = (
        "Each division into lower and higher classes was judged as two classes. The overall AUC is the mean "
        "over the divisions, and the overall Brier score their sum."
    )

    def subject(self, target: str) -> str:
        return f"how high {target} is"


class _ConditionalLogistic(Presenter[ConditionalLogistic], of=ConditionalLogistic):
    model, scale = "conditional logistic model", "logit"
    fitting = "The exact likelihood was conditioned on each matched set's number of cases."
    judging = "Cases were compared only with the controls of their own set."

    def reading(self, response: Response, target: str) -> str:
        n_sets = len(np.unique(response.stratum_codes[response.counted]))
        n_cases = response.values[response.counted].sum()
        n_lost = len(response.stratum_labels) - n_sets
        lost = f" Left out, with no case or no control: {count(n_lost, 'set')}." if n_lost else ""
        return (
            f"{target!r} has {count(int(n_cases), 'case')} ({str(self.outcome.classes[1])!r}) among "
            f"{len(response.counted):,} rows in {count(n_sets, 'matched set')}, so the models are "
            f"conditional logistic. Coefficients are logarithms of odds ratios within a set.{lost}"
        )

    def subject(self, target: str) -> str:
        return f"which rows of a matched set have {target} = {self.outcome.classes[1]}"

    def score_names(self, target: str) -> list[str]:
        return ["log odds ratio"]

    def parameters(self, target: str) -> str:
        return "Scores compare the rows of one matched set, and give no probability for a row by itself."

    def effect_unit(self, target: str) -> str:
        return f"the log odds of {target} = {self.outcome.classes[1]}"

    def observed(self, response: Response) -> list[str]:
        return [str(label) for label in self.outcome.classes[response.values.astype(np.int64)]]

    def predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return "odds ratio", [figure(ratio) for ratio in safe_exp(scores[0])]

    def figures(self, held_out: Predicted, target: str) -> list[Chart | Table]:
        return [charts.matched_sets_chart(held_out)]


class _Cox(Presenter[Cox], of=Cox):
    model, scale = "Cox model", "log hazard"
    fitting = "Tied times were handled by Efron's method, and the baseline hazard estimated by Breslow's."
    judging = (
        "For any measures at a horizon, rows were weighted by the inverse of the Kaplan-Meier probability of "
        "remaining uncensored."
    )
    assumptions = (
        "Hazard ratios are constant over time.",
        "Censoring, and any late entry, are unrelated to risk.",
    )

    def checks(self, response: Response, scores: Floats, terms: Mapping[str, Floats]) -> AssumptionChecks:
        return hazard_checks(self.outcome.of_main_cause(response), self.outcome.predict(scores), terms)

    def reading(self, response: Response, target: str) -> str:
        n_events, n_rows = (
            int(np.count_nonzero(response.observed[response.counted, 0])),
            len(response.counted),
        )
        n_strata = len(response.stratum_labels)
        strata = f", with a baseline hazard for each of {n_strata:,} strata" if n_strata else ""
        return (
            f"{target!r} is a time, with {count(n_events, 'event')} and {n_rows - n_events:,} censored, so "
            f"the models are Cox models{strata}. Coefficients are logarithms of hazard ratios."
            + " Each row is at risk only from its time of entry."
            * (response.entries is not None)
        )

    def subject(self, target: str) -> str:
        return f"the hazard of the event over {target}"

    def score_names(self, target: str) -> list[str]:
        return ["log relative hazard"]

    def effect_unit(self, target: str) -> str:
        return "the log hazard"

    def observed(self, response: Response) -> list[str]:
        return [f"{'event' if event else 'censored'} at {figure(time)}" for event, time in response.observed]

    def predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return "hazard ratio", [figure(ratio) for ratio in safe_exp(scores[0])]

    def figures(self, held_out: Predicted, target: str) -> list[Chart | Table]:
        figures = charts.risk_groups(held_out, self.outcome.ranking(held_out), target)
        if (found := at_horizon(held_out)) is None:
            return figures
        by = f"by {target} = {held_out.cutoffs.horizon:g}"
        return [
            *figures,
            charts.calibration_chart(found[0], f"the event came {by}"),
            charts.decision_chart(found[0], f"the event {by}"),
        ]


class _CompetingRisks(_Cox, of=CompetingRisks):
    outcome: CompetingRisks
    model = "cause-specific Cox model"
    fitting = (
        f"{_Cox.fitting} The hazards of the competing causes were joined into cumulative incidences by Aalen "
        "and Johansen's formula."
    )
    judging = f"{_Cox.judging} A row with a competing event counted as never having the event."
    selecting = (
        "Selection was for the hazard of the reported cause. A variable can also change its risk through a "
        "competing one, so select for each."
    )

    def reading(self, response: Response, target: str) -> str:
        outcome = self.outcome
        sizes = np.bincount(response.observed[response.counted, 0].astype(int), None, len(outcome.causes) + 1)
        causes = [
            f"{label!r} ({count(n, 'event')})"
            for label, n in zip(outcome.score_labels, sizes[1:], strict=True)
        ]
        censored = [repr(str(code)) for code in outcome.event_codes if code not in outcome.causes]
        return (
            f"{super().reading(response, target)} The competing causes are {enumerate_names(causes, 10)}, "
            f"and {enumerate_names(censored) or 'no code'} marks a censored time. Each cause has its own "
            f"coefficients. Risks are cumulative incidences of {self._cause!r}."
        )

    @property
    def _cause(self) -> str:
        return self.outcome.score_labels[self.outcome.main_score]

    def subject(self, target: str) -> str:
        return f"the risk of the event {self._cause} over {target}, beside competing events,"

    def score_names(self, target: str) -> list[str]:
        return [f"log relative hazard of {label}" for label in self.outcome.score_labels]

    def effect_unit(self, target: str) -> str:
        return "the log hazard of a cause"

    def observed(self, response: Response) -> list[str]:
        ends = ["censored", *self.outcome.score_labels]
        return [f"{ends[int(event)]} at {figure(time)}" for event, time in response.observed]

    def predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return super().predicted(scores[[self.outcome.main_score]], target)
