"""A model in words, for the terminal and the report page alike."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from catdog.model import Model


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def accuracy_with_interval(metrics: dict[str, Any]) -> str:
    low, high = metrics["interval"]
    return (
        f"{metrics['accuracy']:.2%} of {metrics['images']:,} (95% interval {low:.1%} to {high:.1%})"
    )


def model_facts(model: "Model") -> dict[str, str]:
    metrics, kernel = model.metrics, model.kernel
    details = model.features.describe().items()
    parameters = {"C": float(model.settings["C"])} | {
        name: getattr(kernel, name)
        for name in ("gamma", "degree", "coef0")
        if name in model.settings
    }
    return {
        "Classes": f"{model.classes[0]} (score < 0), {model.classes[1]} (score > 0)",
        "Trained on": f"{metrics['training_images']:,} images of {metrics['data']}",
        "Features": ", ".join(
            [model.features.name, f"{model.features.width:,} values", *map(" ".join, details)]
        ),
        "Kernel": ", ".join(
            [kernel.name, *(f"{key} = {each:g}" for key, each in parameters.items())]
        ),
        "Solver": model.settings["solver"],
        "Test accuracy": accuracy_with_interval(metrics["test"]),
        "Training accuracy": percent(metrics["train_accuracy"]),
        "Calibration error": f"{metrics['test']['calibration_error']:.3f}",
        "Margin": f"{metrics['margin']:.5g}" if metrics["margin"] else "none (w = 0)",
        "Support vectors": f"{metrics['support_vectors']:,} of {metrics['training_rows']:,}",
        "Bias": f"{metrics['bias']:.5g}",
        "Dual objective": f"{metrics['dual_objective']:.7g}",
        "Duality gap": f"{metrics['duality_gap']:.2g}",
        "KKT violation": f"{metrics['kkt_violation']:.2g}",
    }
