"""What to say about the place where one small edit mends an answer. It never gives the edit."""

from course_lib.checks.diagnosing.investigation import CodeLocation
from course_lib.checks.judging.results import Diagnosis

# For each kind of edit, the student's sentence.
SLIPS = {
    "axis": "{} works along the wrong axis.",
    "brackets": "the parts of {} are grouped wrongly.",
    "comparison": "{} does not hold in just the cases that it should.",
    "conversion": "{} is not of the type that is needed, such as float, integer or tensor.",
    "discarded": "the result of {} is thrown away, and the old tensor stays as it is.",
    "early_exit": "{} ends the loop while there is work left to do.",
    "error_type": "{} raises another error than the contract's.",
    "extra_call": "the call {} should not be applied here.",
    "extra_selection": "it goes wrong through the selection or rearrangement in {}.",
    "extra_statement": "{} does something that must not happen there.",
    "extra_term": "{} is a part too many.",
    "fixed_number": "{} is a fixed number, where the value has to depend on the inputs.",
    "function": "{} calls the wrong function for this step.",
    "in_place": "{} overwrites a tensor in place, though its old values are still needed.",
    "indentation": "{} is indented into the wrong block.",
    "inverted": "{} is true just where it should be false.",
    "keepdim": "{} drops its axis, so it no longer lines up with what it is combined with.",
    "layout": "{} has an axis too few, too many or in the wrong place. Print its shape.",
    "logic": "the conditions in {} are joined the wrong way.",
    "missing_option": "{} relies on the default of an argument that has to be given here.",
    "missing_step": "{} does not have the value that is needed there.",
    "no_axis": "{} is not told which axis to work along.",
    "no_return": "{} works out its result, but never returns it.",
    "not_raised": "{} makes an error, but does not raise it.",
    "number": "{} is not the number that is needed there.",
    "off_by_one": "{} is off by one.",
    "operator": "{} uses the wrong operator.",
    "option": "an option in {} makes the call do the wrong thing.",
    "order": "two values in {} are the wrong way round.",
    "overwritten": "{} discards what the earlier turns of the loop had put there.",
    "position": "{} runs at the wrong point in the order of steps.",
    "sign": "{} has the wrong sign.",
    "size": "{} does not count what has to be counted there.",
    "slice": "{} takes the wrong part.",
    "spelling": "the name of the function in {} is misspelt.",
    "string": "{} is not the right string.",
    "variable": "{} is not the variable that is needed here.",
}


def located(id: str, title: str, place: CodeLocation, sentence: str) -> Diagnosis:
    """A diagnosis that quotes the student's code, where `sentence` has {}."""
    code = f"`{place.code}` in `{place.within}`" if place.within else f"`{place.code}`"
    text = sentence.replace("{}", code, 1)
    return Diagnosis(id, title, f"Line {place.number}: {text}", place.line)


def slip_at(place: CodeLocation) -> Diagnosis:
    sentence = SLIPS[place.detail]
    title = sentence.format("one piece of code")  # for the class report
    return located(f"slip:{place.detail}", title[0].upper() + title[1:], place, sentence)
