"""The terminal and notebook views that every result shares."""

from imgmetrics._report import notebook, terminal
from imgmetrics._report.section import Section


class ReprMixin:
    def sections(self) -> list[Section]:
        """Word the result as titled tables of text."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return terminal.as_text(self.sections())

    def _repr_html_(self) -> str:
        return notebook.as_html(self.sections())
