from fastapi import FastAPI

from jingu.services import Services


def mount_dashboard(app: FastAPI, services: Services) -> None: ...
