"""A support desk. Start it with: uvicorn examples.desk.app:app"""

import sqlite3
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from uuid import UUID

from fastapi import Body, Depends, FastAPI, Form, Header, HTTPException, UploadFile
from fastapi.responses import FileResponse, JSONResponse

from stretto import Agent, File, Runtime, UsageError, context, tool


@dataclass(frozen=True)
class User:
    name: str


def signed_in(x_user: Annotated[str, Header()]) -> User:
    return User(x_user)  # It believes the page. Put your own sign-in here.


def on_staff(user: Annotated[User, Depends(signed_in)]) -> None:
    if user.name != "staff":
        raise HTTPException(403, "Only staff approve refunds.")


@tool(effects=True, approval=True)
async def refund(order: int, dollars: float) -> str:
    """Pay the customer back for an order."""
    # The path is the same on a retry, so a crash here cannot pay twice.
    row = context().path, context().deps(User).name, order, dollars
    context().resource(sqlite3.Connection).execute("REPLACE INTO refunds VALUES (?, ?, ?, ?)", row)
    return f"Refunded ${dollars:.2f}."


billing = Agent("billing", "You handle refunds. Be brief.", tools=[refund])
triage = Agent("triage", "You answer a shop's customers. Billing pays refunds.", handoffs=[billing])
shop = sqlite3.connect("shop.db", isolation_level=None, check_same_thread=False)
runtime = Runtime(resources=[shop])


@asynccontextmanager
async def lifespan(_: FastAPI):
    shop.execute("CREATE TABLE IF NOT EXISTS refunds (id PRIMARY KEY, user, number, dollars)")
    with closing(shop):
        async with runtime:
            await runtime.recover(triage, accept_changes=True)
            yield


app = FastAPI(lifespan=lifespan)
app.add_exception_handler(UsageError, lambda _, error: JSONResponse({"detail": str(error)}, 400))
app.get("/")(lambda: FileResponse(Path(__file__).with_name("page.html")))
Customer = Annotated[User, Depends(signed_in)]


@app.put("/messages/{id}")
async def send(id: UUID, text: Annotated[str, Form()], user: Customer, picture: UploadFile = None):
    message = [text, File(await picture.read(), picture.content_type)] if picture else text
    await runtime.start(triage, message, id=f"{user.name}:{id}", deps=user, conversation=user.name)


@app.get("/messages")
async def history(user: Customer):
    messages = (await runtime.conversation(user.name)).messages
    return [{"id": m.run_id[-36:], "text": m.text} for m in messages if m.role == "user"]


@app.get("/messages/{id}/reply")
async def reply(id: UUID, user: Customer):
    run = await runtime.follow(triage, f"{user.name}:{id}")
    async for event in run.events():  # FastAPI sends each as a line of JSON.
        if event.kind in ("text", "discarded"):
            yield {"kind": event.kind, "key": event.key, "text": event.text}
    yield {"kind": "end", "text": (await run.result()).status}


@app.get("/approvals", dependencies=[Depends(on_staff)])
async def approvals():
    return await runtime.questions()


@app.post("/approvals/{run_id}/{id}", dependencies=[Depends(on_staff)])
async def decide(run_id: str, id: str, answer: Annotated[dict, Body()]):
    await runtime.answer(run_id, id, answer)
    await runtime.recover(triage, accept_changes=True)
