"""How one class is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Kind:
    """The class at `home` ("module:name"), with the stored names of its parts as lists of words.

    The `parameters` go to its constructor, and the `fitted` ones become attributes. `renamed` has
    the present name of any whose stored name is an older one.
    """

    home: str
    parameters: str
    fitted: str = ""
    renamed: Mapping[str, str] = field(default_factory=dict)

    def attributes(self, stored_names: str) -> dict[str, str]:
        """The attribute that holds each of these stored parts."""
        return {name: self.renamed.get(name, name) for name in stored_names.split()}
