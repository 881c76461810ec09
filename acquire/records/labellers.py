"""Who can label a campaign's records, and how far each is believed."""

from dataclasses import dataclass

from acquire.campaign.spec import ConnectorSpec, LabellerSpec, SourceSpec


@dataclass(frozen=True, eq=False)
class LabellerRules:
    """An entry under `[labellers]`, or a source's own `labeller` and `label_price`."""

    name: str
    spec: LabellerSpec
    connector: ConnectorSpec | None  # None where the label came with the record, or the campaign's model gives it
    source: str | None = None  # the only one whose records it labels
    threshold: float = 0  # the least confidence at which its answer is used
    is_machine: bool = False  # people state no confidence, but a machine that states none has reached no threshold
    is_gone: bool = False  # it has left the campaign file, and its answers have stayed

    @property
    def origin(self) -> str:
        """The name of its entry in the campaign file."""
        return self.source or self.name

    @property
    def place(self) -> str:
        return f"[sources.{self.source}] labeller" if self.source else f"[labellers.{self.name}]"

    def may_label(self, source: str) -> bool:
        return self.source in (None, source)


def labeller_of(name: str, source: SourceSpec, is_gone: bool, trusted: bool) -> LabellerRules:
    spec = LabellerSpec(price=source.label_price or "0", exclude=source.exclude, trusted=trusted)
    connector = source.labeller if isinstance(source.labeller, ConnectorSpec) else None
    is_machine = source.kind == "autolabelled"
    return LabellerRules(f"{name}/labels", spec, connector, name, source.threshold, is_machine, is_gone)
