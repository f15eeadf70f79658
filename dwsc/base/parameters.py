"""What makes a dataclass of options a Python estimator: its parameters and their documentation."""

import dataclasses
import inspect
import re
import textwrap
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from dwsc.base.errors import InputError

if TYPE_CHECKING:
    from sklearn.utils import Tags

Documented = TypeVar("Documented", bound=type)

_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(r"^\w[\w ]*\n-{3,}$", re.MULTILINE)


class Parameters:
    """Lets `sklearn.base.clone`, pipelines and grid searches handle a dataclass.

    Its parameters are the fields that its constructor takes, which must keep them as they are
    given. A classifier of rows sets ``_estimator_type = "classifier"``, and gets stratified folds.
    Unlike scikit-learn's own base class, this one is quick to import.
    """

    _estimator_type: ClassVar[str | None] = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name.

        Parameters
        ----------
        deep : bool, default True
            Has no effect, since no parameter is itself an estimator.
        """
        return {field.name: getattr(self, field.name) for field in _parameters_of(self)}

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters for the next `fit`. If one is refused, none is changed.

        Parameters
        ----------
        **parameters
            New values by name.
        """
        current = self.get_params()
        for name in parameters:
            if name not in current:
                raise InputError(
                    f"{type(self).__name__} has no parameter `{name}`; "
                    f"choose from {', '.join(current)}."
                )
        type(self)(**current | parameters)  # the constructor checks the values
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        classifies = self._estimator_type == "classifier"
        return Tags(
            estimator_type=self._estimator_type,
            target_tags=TargetTags(required=classifies),
            classifier_tags=ClassifierTags() if classifies else None,
        )


def document_options(kind: Documented) -> Documented:
    """Write a dataclass's options into the Parameters section of its numpydoc docstring.

    Put it above `@dataclass`. Fields that are not options are described by hand in a Parameters
    section, and come first, as in the signature.

    >>> from dwsc.base.options import option
    >>> @document_options
    ... @dataclasses.dataclass
    ... class Smoother:
    ...     "Smooths a scan."
    ...     width: int = option(3, "Taps of the filter, unless --no-blur.", between=(1, 9))
    ...     blur: bool = option(True, "Whether to filter.")
    >>> print(Smoother.__doc__)
    Smooths a scan.
    <BLANKLINE>
    Parameters
    ----------
    width : int, default 3
        Taps of the filter, unless `blur=False`. From 1 to 9.
    blur : bool, default True
        Whether to filter.
    """
    options = [field for field in _parameters_of(kind) if "help" in field.metadata]
    entries = "\n".join(f"{_header(field)}\n{_description(field)}" for field in options)
    text = inspect.cleandoc(kind.__doc__ or "")

    other_sections = (found for found in _SECTION.finditer(text) if found[0] != _HEADING.strip())
    end = next((found.start() for found in other_sections), len(text))
    before = text[:end].rstrip()
    joint = "\n" if _HEADING in before else f"\n\n{_HEADING}"
    kind.__doc__ = f"{before}{joint}{entries}\n\n{text[end:]}".rstrip()
    return kind


def _parameters_of(holder: Any) -> list[dataclasses.Field]:
    return [field for field in dataclasses.fields(holder) if field.init]


def _header(field: dataclasses.Field) -> str:
    """An option's name, its type or choices, and its default."""
    if choices := field.metadata.get("choices"):
        kind = "{" + ", ".join(map(repr, choices)) + "}"
    else:
        annotation = re.sub(r"\w+\.", "", inspect.formatannotation(field.type))
        kind = annotation.removesuffix(" | None").replace(" | ", " or ")
    if field.default is dataclasses.MISSING:
        return f"{field.name} : {kind}"
    default = "optional" if field.default is None else f"default {field.default!r}"
    return f"{field.name} : {kind}, {default}"


def _description(field: dataclasses.Field) -> str:
    """An option's help, reworded for Python."""
    text = re.sub(r"(?<![\w-])--(no-)?(\w[\w-]*)", _as_parameter, field.metadata["help"])
    text = re.sub(r"\s*\[default: (.*)\]", r" Default: \1.", text)
    if bounds := field.metadata.get("between"):
        text += " From {:,} to {:,}.".format(*bounds)
    return textwrap.indent(textwrap.fill(text, 92, break_on_hyphens=False), "    ")


def _as_parameter(flag: re.Match) -> str:
    negated, words = flag.groups()
    name = words.replace("-", "_")
    return f"`{name}=False`" if negated else f"`{name}`"
