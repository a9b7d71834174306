"""What the runtime lends to one start or resume of a run."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from stretto.coordination.messages import Deliveries
from stretto.coordination.prompting import Prompter
from stretto.coordination.sharing import Sharing
from stretto.store.records import Lease
from stretto.store.store import Store


@dataclass
class Coordination:
    store: Store
    held_lease: Lease | None
    """None for a run that ended ok, whose every act is replayed."""
    prompter: Prompter | None
    deliveries: Deliveries
    held_sharing: Sharing | None = None
    """None without a lease."""
    versions_read: dict[Hashable, tuple[int, str]] = field(default_factory=dict)
    """By reader and board key: the version, and the key of the step that read it."""
    copied: set[Hashable] = field(default_factory=set)
    """The boards of which a dry run has made its own copy."""

    @property
    def lease(self) -> Lease:
        assert self.held_lease is not None
        return self.held_lease

    @property
    def sharing(self) -> Sharing:
        assert self.held_sharing is not None
        return self.held_sharing
