"""Export a pixel model as an ONNX graph, normalisation included."""

import json
from typing import Any

import numpy as np

from catdog import __version__
from catdog.errors import ModelError
from catdog.extras import require
from catdog.svm.kernels import Kernel

OPSET, IR_VERSION = 13, 7  # old enough for any runtime since 2021


def to_onnx(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    """Turn a model file's contents into a graph.

    It goes from `pixels`, uint8 RGB (N, 32, 32, 3), to `score` and `probability`, float32 (N,).
    """
    if header["features"] != "pixels":
        raise ModelError(
            f"only pixel models export to ONNX, and this one uses {header['features']}; "
            "save it as .npz"
        )
    require("onnx", "ONNX export")
    from onnx import NodeProto, TensorProto, helper, numpy_helper

    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []

    def op(
        kind: str, *inputs: str | float | np.ndarray, out: str = "", **attributes: object
    ) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                array = each if isinstance(each, np.ndarray) else np.array(each, np.float64)
                constants.append(numpy_helper.from_array(array, f"constant{len(constants)}"))
            names.append(each if isinstance(each, str) else constants[-1].name)
        out = out or f"{kind}{len(nodes)}"
        nodes.append(helper.make_node(kind, names, [out], **attributes))  # type: ignore[arg-type]
        return out

    def standardised(rows: str | np.ndarray) -> str:
        """The same float32 values as in training. The sums that follow are in float64."""
        centred = op("Sub", op("Cast", rows, to=TensorProto.FLOAT), arrays["mean"])
        return op("Cast", op("Div", centred, arrays["scale"]), to=TensorProto.DOUBLE)

    kernel, values = Kernel(**header["kernel"]), standardised(op("Flatten", "pixels"))
    if kernel.name != "linear":
        x, support = values, standardised(arrays["support_rows"])
        values = op("Gemm", x, support, transB=1)
        if kernel.name == "rbf":
            norms = op(
                "Add",
                op("ReduceSumSquare", x, axes=[1]),
                op("ReduceSumSquare", support, axes=[1], keepdims=0),
            )
            values = op("Exp", op("Mul", op("Sub", op("Mul", values, 2), norms), kernel.gamma))
        else:
            base = op("Add", op("Mul", values, kernel.gamma), kernel.coef0)
            values = op("Pow", base, kernel.degree)
    column = op("Add", op("MatMul", values, arrays["weights"][:, None]), header["bias"])
    flat = op("Reshape", column, np.array([-1], np.int64))
    score = op("Cast", flat, to=TensorProto.FLOAT, out="score")
    slope, power = (np.array(header["calibration"][key], np.float32) for key in ("slope", "power"))
    op("Sigmoid", op("Mul", op("Pow", op("Abs", score), power), slope), out="probability")

    value = helper.make_tensor_value_info
    inputs = [value("pixels", TensorProto.UINT8, ["N", 32, 32, 3])]
    outputs = [value(name, TensorProto.FLOAT, ["N"]) for name in ("score", "probability")]
    exported = helper.make_model(
        helper.make_graph(nodes, "catdog", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="catdog",
        producer_version=__version__,
    )
    helper.set_model_props(exported, {"classes": json.dumps(header["classes"])})
    return exported.SerializeToString()
