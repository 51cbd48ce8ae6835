"""The yardstick: a FastAPI route that runs the same function in its own process, and stores nothing."""

import sys
from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app, skill = FastAPI(), {}


class Invoke(BaseModel):
    input: dict[str, Any]


@app.post("/v1/skills/{name}/invoke")
async def invoke(name: str, body: Invoke) -> dict[str, Any]:
    return {"output": skill["run"](**body.input)}


@app.get("/health")
async def health():
    return {}


if __name__ == "__main__":
    exec(sys.argv[2], skill)
    uvicorn.run(
        app, port=int(sys.argv[1]), loop="uvloop", http="httptools", access_log=False, log_level="error"
    )
