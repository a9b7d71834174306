"""What every page of a run shows above its tabs. Give it to `run/frame.html` as `frame`."""

from dataclasses import dataclass

from stretto.core import Status
from stretto.server.addresses import run_url
from stretto.server.reports import has_report
from stretto.server.service import UNFINISHED, Service
from stretto.store.records import RunRecord


@dataclass(frozen=True)
class Frame:
    run: RunRecord
    tab: str
    has_report: bool
    obstacle: str | None
    """Why this server cannot resume the run or run it again."""

    @property
    def url(self) -> str:
        return run_url(self.run.id)

    @property
    def api(self) -> str:
        return f"/api/v1{self.url}"

    @property
    def tabs(self) -> list[tuple[str, str]]:
        names = ["Report"] * self.has_report + ["Graph", "Messages", "Board", "Decisions"]
        return [(self.url, "Overview"), *((f"{self.url}/{name.lower()}", name) for name in names)]

    @property
    def can_cancel(self) -> bool:
        return self.run.status in UNFINISHED

    @property
    def can_resume(self) -> bool:
        return not self.obstacle and self.run.status not in (Status.RUNNING, Status.OK)

    @property
    def can_rerun(self) -> bool:
        return not self.obstacle and self.run.status is not Status.RUNNING


async def frame(service: Service, run_id: str, tab: str) -> Frame:
    run = await service.run(run_id)
    return Frame(run, tab, has_report(run), service.obstacle(run))
