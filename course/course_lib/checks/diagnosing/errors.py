"""Common errors of Python and torch, put in terms of the student's own values."""

import re

from course_lib.checks.diagnosing.investigation import Findings
from course_lib.checks.diagnosing.slips import located
from course_lib.checks.judging.results import Diagnosis

# id: (what the error says, what it means). The first that matches is taken.
MEANINGS = {
    "caret": (r"bitwise_xor|for \^", "uses `^`, which is not a power in Python"),
    "unbound": (r"UnboundLocalError", "uses a variable that has no value yet on this path"),
    "undefined": (r"NameError", "uses a name that is not defined"),
    "none": (r"NoneType", "is given None where it needs a value"),
    "zero_division": (r"ZeroDivisionError", "divides by zero"),
    "overflow": (
        r"OverflowError|math domain error",
        "has no finite value for the numbers that it gets",
    ),
    "loading_names": (
        r"(Missing|Unexpected) key\(s\) in state_dict",
        "loads tensors whose names are not those of the module's parameters",
    ),
    "loading_shapes": (
        r"size mismatch for",
        "loads a tensor into a parameter of another shape. `nn.Linear` keeps (out, in)",
    ),
    "writes_to_parameter": (
        r"leaf Variable that requires grad is being used in an in-place",
        "writes into a tensor that needs gradients, which only works under `torch.no_grad()`",
    ),
    "replaces_parameter": (
        r"cannot assign .* as parameter",
        "puts a plain tensor in a parameter's place. Copy into it, or make an `nn.Parameter`",
    ),
    "classes": (
        r"Expected target size|Expected input batch_size|1D target tensor expected",
        "gets logits and targets that do not line up: the loss takes axis 1 for the classes",
    ),
    "matmul": (
        r"shapes cannot be multiplied|first two dimensions of batch2|inconsistent tensor size"
        r"|size mismatch, got",
        "multiplies tensors whose inner sizes differ",
    ),
    "einsum": (r"einsum\(\)", "has subscripts that do not fit the axes of its tensors"),
    "joining": (
        r"stack expects|Sizes of tensors must match|same number of dimensions|expected sequence"
        r"|zero-dimensional tensor .* concatenated|non-empty (TensorList|list of Tensors)",
        "joins pieces whose shapes do not fit together",
    ),
    "mask_shape": (r"shape of the mask", "indexes with a mask of another shape than the tensor"),
    "broadcast": (
        r"must match the (size|existing size)|broadcast|shape mismatch|number of sizes provided",
        "combines tensors whose shapes do not line up, counting from the last axis",
    ),
    "reshape": (r"is invalid for input of size", "asks for a shape with another number of values"),
    "view": (r"view size is not compatible", "views a tensor that is not laid out in that order"),
    "axis": (
        r"Dimension out of range|too many indices|tuple index",
        "asks for an axis or item that is not there",
    ),
    "index": (
        r"out of (range|bounds)|Class values must be|KeyError",
        "looks up an index or key that is not there",
    ),
    "empty_range": (r"'from' to be less than 'to'|empty range", "draws from an empty range"),
    "many_values": (
        r"Boolean value of Tensor|truth value of an array|converted to (Scalar|Python scalars)"
        r"|only integer tensors of a single",
        "treats a whole tensor as one number or one truth value",
    ),
    "needs_gradient": (
        r"does not require grad",
        "asks for the gradient of a value that has lost its link to the weights",
    ),
    "has_gradient": (
        r"on Tensor that requires grad",
        "hands NumPy a tensor that carries gradients",
    ),
    "stale_graph": (
        r"backward through the graph a second time|modified by an inplace",
        "runs backward through values that were already used up or overwritten",
    ),
    "arguments": (
        r"invalid combination of arguments|must be (Tensor|tuple of)|positional argument"
        r"|unexpected keyword|missing \d+ required|multiple values for",
        "passes a function arguments of a type or number that it does not take",
    ),
    "dtype": (
        r"dtype|scalar type|not implemented for '|must be (long|integers)|only supports? bool"
        r"|result type|with a bool tensor|to be a boolean tensor|as an integer",
        "gets numbers of the wrong type (float, integer or boolean)",
    ),
    "unpacking": (
        r"values to unpack|cannot unpack",
        "expects another number of values than it gets",
    ),
    "attribute": (r"has no attribute", "asks a value for something that its type does not have"),
    "operands": (
        r"unsupported operand|not supported between|not (callable|iterable|subscriptable)"
        r"|can't multiply sequence|can only concatenate|has no len",
        "applies an operation to a type that does not support it",
    ),
}
SHOWN_OPERANDS = 3


def explain_error(error: dict[str, str], findings: Findings) -> Diagnosis | None:
    said = f"{error['type']}: {error['message']}"
    id = next((id for id, (pattern, _) in MEANINGS.items() if re.search(pattern, said)), None)
    if id is None or not error["line"]:  # without a line, it is the call itself that failed
        return None
    meaning = MEANINGS[id][1]
    title = f"A line {meaning}."
    if not (place := findings.first("error")):
        return Diagnosis(f"error:{id}", title, f"This line {meaning}.", error["line"])
    operands = [p for p in findings.all("operand") if p.detail not in ("an int", "a float")]
    operands = [p for p in operands if "an object" not in p.detail]
    values = "; ".join(
        dict.fromkeys(f"`{p.code}` is {p.detail}" for p in operands[:SHOWN_OPERANDS])
    )
    text = f"{{}} {meaning}. Here {values}." if values else f"{{}} {meaning}."
    shapes = {tuple(re.findall(r"\d+", p.detail)) for p in operands if "of shape" in p.detail}
    if id == "broadcast" and any(s != s[::-1] and s[::-1] in shapes for s in shapes):
        text += " One shape is the transpose of the other."
    return located(f"error:{id}", title, place, text)
