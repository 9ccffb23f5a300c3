"""The SVM dual, its bias and its certificate, shared by every solver.

    maximise    Σ αᵢ − ½ ΣΣ αᵢαⱼ yᵢyⱼ k(xᵢ, xⱼ)
    subject to  Σ αᵢyᵢ = 0   and   0 ≤ αᵢ ≤ Cᵢ

Everything here is said in terms of the residual rᵢ = yᵢ − Σⱼ αⱼyⱼ k(xⱼ, xᵢ). It is the slope of
the objective along αᵢyᵢ, and also the bias that would put point i exactly on its margin.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Certificate:
    """How good a solution is. The gap and the violation are both zero at the optimum."""

    dual_objective: float
    duality_gap: float
    kkt_violation: float
    margin: float


@dataclass
class Dual:
    """A feasible point of the dual. A point whose C is 0 takes no part, yet has a residual."""

    y: np.ndarray
    C: np.ndarray
    alpha: np.ndarray
    residual: np.ndarray

    def can_rise(self) -> np.ndarray:
        """Where αᵢyᵢ has room to grow. At the optimum these points need b ≥ rᵢ."""
        return np.where(self.y > 0, self.alpha < self.C, self.alpha > 0)

    def can_fall(self) -> np.ndarray:
        """Where αᵢyᵢ has room to shrink. At the optimum these points need b ≤ rᵢ."""
        return np.where(self.y > 0, self.alpha > 0, self.alpha < self.C)

    def free(self) -> np.ndarray:
        """Where 0 < αᵢ < C. At the optimum these points lie on the margin: b = rᵢ."""
        return (self.alpha > 0) & (self.alpha < self.C)

    def bias_limits(self) -> tuple[float, float]:
        """The KKT conditions say no more than: floor ≤ b ≤ ceiling."""
        floor = np.where(self.can_rise(), self.residual, -np.inf).max()
        ceiling = np.where(self.can_fall(), self.residual, np.inf).min()
        return float(floor), float(ceiling)

    def conflict(self) -> float:
        """How far the floor is above the ceiling. Solvers stop when this is within tolerance."""
        floor, ceiling = self.bias_limits()
        return floor - ceiling

    def bias(self) -> float:
        free = self.free()
        if free.any():
            return float(self.residual[free].mean())
        return sum(self.bias_limits()) / 2

    def violations(self, bias: float) -> np.ndarray:
        """By how much each point breaks its KKT condition, in units of the score f(x)."""
        excess = self.residual - bias
        return np.maximum(excess * self.can_rise(), -excess * self.can_fall())

    def squared_norm(self) -> float:
        """‖w‖² = ΣΣ αᵢαⱼ yᵢyⱼ k(xᵢ, xⱼ)."""
        return max(0.0, float((self.alpha * self.y) @ (self.y - self.residual)))

    def objective(self) -> float:
        return float(self.alpha.sum()) - self.squared_norm() / 2

    def certify(self, bias: float) -> Certificate:
        """Judge α and b by the primal problem and the KKT conditions, whoever found them."""
        squared_norm = self.squared_norm()
        slack = np.maximum(0, self.y * (self.residual - bias))  # ξᵢ = max(0, 1 − yᵢ f(xᵢ))
        soft = np.isfinite(self.C)
        primal = squared_norm / 2 + float(self.C[soft] @ slack[soft])
        return Certificate(
            dual_objective=self.objective(),
            duality_gap=primal - self.objective(),
            kkt_violation=abs(float(self.violations(bias).max())),
            margin=squared_norm**-0.5 if squared_norm else np.inf,
        )


def rebalanced(
    alpha: np.ndarray, y: np.ndarray, C: np.ndarray, total: float, firmness: np.ndarray
) -> np.ndarray:
    """Bring Σαy back to `total`, by moving the least firmly held variables as far as they go."""
    drift = alpha @ y - total
    if abs(drift) <= 1e-12 * alpha.max():
        return alpha
    direction, order = -np.sign(drift) * y, np.argsort(firmness)
    room = np.minimum(np.where(direction > 0, C - alpha, alpha), abs(drift))[order]
    move = np.empty(len(alpha))
    move[order] = np.clip(abs(drift) - (room.cumsum() - room), 0, room)
    return np.clip(alpha + direction * move, 0, C)
