from fastapi import FastAPI

from jingu.services import Services


def mount_mcp(app: FastAPI, services: Services) -> None: ...
