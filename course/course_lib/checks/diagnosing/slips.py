"""What to say about the place where one small edit mends an answer. It never gives the edit."""

from collections.abc import Sequence

from course_lib.checks.diagnosing.investigation import Place
from course_lib.checks.judging.results import Diagnosis

# For each kind of edit: a title for the class report, and the student's sentence.
SLIPS = {
    "axis": ("An operation works along the wrong axis.", "{} works along the wrong axis."),
    "brackets": ("Brackets are misplaced.", "the parts of {} are grouped wrongly."),
    "comparison": (
        "A comparison is the wrong one.",
        "{} does not hold in just the cases that it should.",
    ),
    "conversion": (
        "A value has the wrong type.",
        "{} is not of the type that is needed there, such as a float, an integer or a tensor.",
    ),
    "discarded": (
        "A result is thrown away.",
        "the result of {} is thrown away. It makes a new tensor, and leaves the old one as it is.",
    ),
    "early_exit": ("A loop ends too early.", "{} ends the loop while there is work left to do."),
    "error_type": ("The wrong error is raised.", "{} raises another error than the contract's."),
    "extra_call": ("A call does harm.", "the call {} should not be applied here."),
    "extra_selection": (
        "A value is cut down or rearranged when it should not be.",
        "it goes wrong through the selection or rearrangement in {}.",
    ),
    "extra_statement": ("A statement does harm.", "{} does something that must not happen there."),
    "extra_term": ("A formula has a part too many.", "{} is a part too many."),
    "fixed_number": (
        "A number is fixed where it should vary.",
        "{} is a fixed number, where the value has to depend on the inputs.",
    ),
    "function": ("The wrong function is called.", "{} calls the wrong function for this step."),
    "in_place": (
        "A tensor is changed in place.",
        "{} overwrites a tensor in place, though its old values are still needed.",
    ),
    "indentation": ("A statement is in the wrong block.", "{} is indented into the wrong block."),
    "inverted": ("A condition is inverted.", "{} is true just where it should be false."),
    "keepdim": (
        "A reduction drops an axis that is still needed.",
        "{} drops its axis, so it no longer lines up with what it is combined with.",
    ),
    "layout": (
        "A tensor's axes are not as needed.",
        "{} has an axis too few, too many or in the wrong place. Print its shape.",
    ),
    "logic": ("Conditions are joined wrongly.", "the conditions in {} are joined the wrong way."),
    "missing_factor": ("A factor is missing.", "{} is off by a factor."),
    "missing_option": (
        "A call lacks an argument.",
        "{} relies on the default of an argument that has to be given here.",
    ),
    "missing_step": (
        "An operation is missing.",
        "{} does not have the value that is needed there.",
    ),
    "missing_term": ("A term is missing.", "{} is off by a term."),
    "no_return": ("The result is not returned.", "{} works out its result, but never returns it."),
    "not_callable": ("A value is called like a function.", "{} calls what is no function."),
    "not_raised": ("An error is not raised.", "{} makes an error, but does not raise it."),
    "number": ("A constant is wrong.", "{} is not the right number."),
    "off_by_one": ("A count or an index is off by one.", "{} is off by one."),
    "operator": ("An operator is the wrong one.", "{} uses the wrong operator."),
    "option": (
        "A call has a harmful option.",
        "an option in {} makes the call do the wrong thing.",
    ),
    "order": ("Two values are swapped.", "two values in {} are the wrong way round."),
    "overwritten": (
        "A loop overwrites what it should add up.",
        "{} discards what the earlier turns of the loop had put there.",
    ),
    "position": (
        "A statement is in the wrong place.",
        "it matters when {} runs: at another point in the order of steps, the function passes.",
    ),
    "sequence": (
        "Two operations are in the wrong order.",
        "it goes wrong in {}: the same operations in another order would pass.",
    ),
    "sign": ("A sign is wrong.", "{} has the wrong sign."),
    "size": ("The wrong size is used.", "{} does not count what has to be counted there."),
    "slice": ("A slice is wrong.", "{} takes the wrong part."),
    "spelling": ("A name is misspelt.", "the name of the function in {} is misspelt."),
    "string": ("A string is wrong.", "{} is not the right string."),
    "variable": ("The wrong variable is used.", "{} is not the variable that is needed here."),
    "value": ("The wrong value is used.", "{} is not the value that is needed here."),
}
TWO_PLACES = "slip:two_places"
_LOOSE = ("extra_", "missing_term", "missing_step", "missing_factor", "sequence", "position")


def located(id: str, title: str, place: Place, sentence: str) -> Diagnosis:
    """`sentence` has {} where the student's code goes."""
    code = f"`{place.code}`" + f" in `{place.within}`" * bool(place.within)
    text = sentence.replace("{}", code, 1)
    return Diagnosis(id, title, f"Line {place.number}: {text}", place.line)


def slips_at(places: Sequence[Place]) -> list[Diagnosis]:
    """Two loose edits can mend one slip between them, so such a pair says only where to look."""
    if len(places) > 1 and any(place.detail.startswith(_LOOSE) for place in places):
        sentence = "{} is one of two places where a small change makes it pass."
        return [located(TWO_PLACES, "Two places need a change.", p, sentence) for p in places]
    return [located(f"slip:{p.detail}", SLIPS[p.detail][0], p, SLIPS[p.detail][1]) for p in places]
