"""The one registry of methods, for commands, comparisons, studies and reports.

It imports nothing heavy, since `--help` reads it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sparsemble._methods import descriptions
from sparsemble._settings import suggest
from sparsemble._text import enumerate_names
from sparsemble.exceptions import SettingError

if TYPE_CHECKING:
    from sparsemble._outcomes import Response
    from sparsemble.selection._base import TableSelector

BASELINE = "mean"


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A method's name in prose, with its citation; what it needs of a response; and any extra to install."""

    description: str
    serves: Callable[["Response"], bool] = lambda response: True
    extra: str | None = None
    # Whether `compare` runs it unasked.
    is_usual: bool = True

    def takes(self, response: "Response") -> bool:
        """Return whether the method can learn this response."""
        return self.serves(response)

    @abstractmethod
    def estimator(self, response: "Response") -> Any:
        """Return the unfitted estimator."""


@dataclass(frozen=True, kw_only=True)
class Baseline(Method):
    """A method to compare with, which a function of `baselines` builds from the response."""

    maker: str

    def estimator(self, response: "Response") -> Any:
        """Return the unfitted estimator."""
        from sparsemble._methods import baselines

        return getattr(baselines, self.maker)(response)


@dataclass(frozen=True, kw_only=True)
class Ensemble(Method):
    """A method that `fit` offers: its public class for each task, the settings that have flags, and others.

    `describe` says how an estimator was fitted, and `ridge` gives its penalty on squared coefficients.
    """

    classes: Mapping[str, str]
    flags: tuple[str, ...]
    fixes: Mapping[str, Any] = field(default_factory=dict)
    describe: Callable[[Any], str]
    ridge: Callable[[Any, float], float] = lambda model, unit: 0.0

    def takes(self, response: "Response") -> bool:
        """Return whether the method can learn this response."""
        return response.outcome.task in self.classes and self.serves(response)

    def estimator(self, response: "Response") -> Any:
        """Return the unfitted estimator."""
        from sparsemble import linear_model

        model = getattr(linear_model, self.classes[response.outcome.task])(**self.fixes)
        return model.set_params(family=response.outcome.name) if "family" in model.get_params() else model


@dataclass(frozen=True)
class Selector:
    """A method that `select` offers: its public class, its description, and any fixed settings."""

    class_name: str
    describe: Callable[[Any], descriptions.SelectorDescription]
    fixes: Mapping[str, Any] = field(default_factory=dict)

    def estimator(self) -> "TableSelector":
        """Return the unfitted selector."""
        from sparsemble import selection

        return getattr(selection, self.class_name)(**self.fixes)


def _has_one_score(response: "Response") -> bool:
    return response.loss.n_scores == 1


def _suits_trees(response: "Response") -> bool:
    return response.loss.is_quadratic or response.outcome.labels is not None


_BEST_SPLIT: dict[str, Any] = {
    "classes": {
        "regression": "BestSplitRegressorCV",
        "classification": "BestSplitClassifierCV",
        "survival": "BestSplitSurvivalCV",
    },
    "describe": descriptions.best_split,
    "ridge": lambda model, unit: model.shrinkage_ * unit,
}
_SPLIT_NET: dict[str, Any] = {
    "classes": {"regression": "SplitElasticNetCV", "classification": "SplitLogisticRegressionCV"},
    "flags": ("n_models", "alpha", "diversity"),
    "describe": descriptions.split_net,
    "ridge": lambda model, unit: descriptions.in_force(model, "alpha") * (1 - model.l1_ratio),
}
ENSEMBLES = {
    "best-split": Ensemble(
        description="best split selection (Christidis et al., 2023)",
        flags=("n_models", "model_size", "max_sharing", "shrinkage", "search", "robust", "whole_factors"),
        **_BEST_SPLIT,
    ),
    "best-subset": Ensemble(
        description="best subset selection",
        flags=("model_size", "shrinkage", "search", "robust", "whole_factors"),
        fixes={"n_models": 1},
        **_BEST_SPLIT,
    ),
    "stepwise-split": Ensemble(
        description="stepwise split selection (Christidis et al., 2023)",
        classes={"regression": "StepwiseSplitRegressor"},
        serves=lambda response: response.loss.is_quadratic,
        flags=("n_models", "model_size", "weights"),
        describe=descriptions.stepwise_split,
    ),
    "split-lasso": Ensemble(
        description="the split lasso (Christidis et al., 2019)", fixes={"l1_ratio": 1.0}, **_SPLIT_NET
    ),
    "split-elastic-net": Ensemble(
        description="the split elastic net (Christidis et al., 2019)", **_SPLIT_NET
    ),
    "random-glm": Ensemble(
        description="Random GLM (Song et al., 2013)",
        classes={"regression": "RandomGLMRegressor", "classification": "RandomGLMClassifier"},
        serves=lambda response: response.loss.is_bounded,
        flags=("n_models",),
        describe=descriptions.random_glm,
    ),
    "blend": Ensemble(
        description="a blend of best split ensembles and ridge fits on transformed predictors",
        classes={
            "regression": "BlendedRegressor",
            "classification": "BlendedClassifier",
            "survival": "BlendedSurvival",
        },
        flags=("robust",),
        describe=descriptions.blend,
        # Its members mix many penalties, of which this is a usual one.
        ridge=lambda model, unit: unit,
    ),
    "panel": Ensemble(
        description="a panel of a few variables that imitates the blend",
        classes={
            "regression": "PanelRegressor",
            "classification": "PanelClassifier",
            "survival": "PanelSurvival",
        },
        flags=(),
        describe=descriptions.panel,
        is_usual=False,
    ),
}
METHODS: dict[str, Method] = {
    **ENSEMBLES,
    "stepwise": Baseline(maker="stepwise", description="forward selection", serves=_has_one_score),
    "lasso": Baseline(maker="lasso", description="the lasso"),
    "elastic-net": Baseline(maker="elastic_net", description="the elastic net"),
    "ridge": Baseline(maker="ridge", description="ridge regression"),
    "pls": Baseline(maker="pls", description="partial least squares", serves=_has_one_score),
    "random-forest": Baseline(maker="random_forest", description="a random forest", serves=_suits_trees),
    "extra-trees": Baseline(
        maker="extra_trees", description="extremely randomised trees", serves=_suits_trees
    ),
    "xgboost": Baseline(maker="xgboost", description="XGBoost", serves=_suits_trees, extra="xgboost"),
    BASELINE: Baseline(maker="null_model", description="the model with no variables"),
}
SELECTORS = {
    "conditioned": Selector("ConditionedSubsetSelector", descriptions.conditioned_subsets),
    "knockoff+": Selector("KnockoffSelector", descriptions.knockoffs),
    **{
        name: Selector("RandomSubsetSelector", descriptions.random_subsets, {"selector": name})
        for name in ("lasso", "knockoff", "stepwise")
    },
}


def default_methods(response: "Response") -> dict[str, Any]:
    """Return an unfitted estimator of each method that is installed and can learn the response."""
    return {
        name: method.estimator(response)
        for name, method in METHODS.items()
        if method.is_usual and method.takes(response) and _is_installed(method)
    }


def build(name: str, response: "Response", among: Mapping[str, Method] = METHODS) -> Any:
    """Return a method's unfitted estimator, or raise an error that says which methods would do."""
    if name not in among:
        raise SettingError(f"There is no method {name!r}. {suggest(name, among)}")
    if not (method := among[name]).takes(response):
        able = [other for other in among if among[other].takes(response)]
        raise SettingError(
            f"{name} cannot learn {response.outcome.description}. These methods can: "
            f"{enumerate_names(able, len(able))}."
        )
    if not _is_installed(method):
        raise SettingError(
            f"{method.description} is not installed. Install sparsemble[{method.extra}], or leave it out."
        )
    return method.estimator(response)


def method_of(estimator: Any) -> Ensemble:
    """Return the method behind an ensemble, tuned or not. Of an unlisted one, only the name is known."""
    names = {kind.__name__.removesuffix("CV") for kind in type(estimator).__mro__}
    for method in ENSEMBLES.values():
        if names & {name.removesuffix("CV") for name in method.classes.values()}:
            return method
    name = f"the method of {type(estimator).__name__}"
    return Ensemble(description=name, classes={}, flags=(), describe=lambda model: name)


def describe_selector(selector: "TableSelector") -> descriptions.SelectorDescription:
    """Return the description of a fitted selector. An unlisted one is a base selector on a whole table."""
    names = {kind.__name__ for kind in type(selector).__mro__}
    listed = (method.describe for method in SELECTORS.values() if method.class_name in names)
    return next(listed, descriptions.whole_table)(selector)


def _is_installed(method: Method) -> bool:
    return method.extra is None or find_spec(method.extra) is not None
